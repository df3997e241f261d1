package starter

import (
	"context"
	"strings"
)

func (s *session) pauseSchedules(ctx context.Context) error {
	names, err := s.schedules().PauseAll(ctx, s.identity(ctx))
	if len(names) > 0 {
		s.out.Notice("paused until `ebb resume --all`: schedule " + strings.Join(names, ", "))
	}
	return err
}

func (s *session) resumeSchedules(ctx context.Context) error {
	names, err := s.schedules().ResumeAll(ctx, s.identity(ctx))
	if len(names) > 0 {
		s.out.Notice("resumed: schedule " + strings.Join(names, ", "))
	} else if err == nil {
		s.out.Notice("no schedule is paused by `ebb cancel --all`")
	}
	return err
}
