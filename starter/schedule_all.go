package starter

import "context"

func (s *session) pauseSchedules(ctx context.Context) error  { return ctx.Err() }
func (s *session) resumeSchedules(ctx context.Context) error { return ctx.Err() }
