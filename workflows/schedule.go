package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// lateLimit is how overdue a scheduled shrink may be. Last evening's must not fire in the morning.
const lateLimit = 15 * time.Minute

// origin gives the schedule that started the run, if any, and the time from which its deadline counts.
func (r *run) origin(ctx workflow.Context) (schedule string, start time.Time) {
	attributes := workflow.GetTypedSearchAttributes(ctx)
	schedule, scheduled := attributes.GetKeyword(temporal.NewSearchAttributeKeyKeyword("TemporalScheduledById"))
	if !scheduled {
		return "", workflow.GetInfo(ctx).WorkflowStartTime.UTC()
	}
	schedule, _, _ = strings.Cut(schedule, "@") // The id is NAME@QUEUE.
	r.due, _ = attributes.GetTime(temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime"))
	// A growth that waited for a worker is still wanted, so the wait is not held against it.
	return schedule, workflow.Now(ctx).UTC()
}

func (r *run) tooLate(ctx workflow.Context) bool {
	return r.scheduledShrink() != nil && workflow.Now(ctx).Sub(r.due) > lateLimit
}

func (r *run) skipped(ctx workflow.Context) error {
	late := workflow.Now(ctx).Sub(r.due).Round(time.Minute)
	return &ending{State: operation.Refused, Message: fmt.Sprintf("skipped: this shrink is %s late, and one more than %s late is not run", late, lateLimit)}
}

func (r *run) scheduledShrink() *activities.Scheduled {
	if r.due.IsZero() || len(r.plan.Nodes) == 0 {
		return nil
	}
	shrink := &activities.Scheduled{Due: r.due}
	if r.request.To != nil {
		shrink.To = *r.request.To
	}
	return shrink
}

// overtake lets a scheduled growth cancel a scheduled shrink that still holds its pool.
func (r *run) overtake(ctx workflow.Context, plan operation.Plan) (bool, error) {
	busy := slices.ContainsFunc(plan.Blockers, func(b operation.Blocker) bool { return b.Kind == operation.BlockBusy })
	if r.due.IsZero() || r.request.Kind != operation.Scale || !busy {
		return false, nil
	}
	cancelled, err := call(ctx, working, "Cancel a scheduled shrink that still holds the pool", steps.Overtake, activities.OvertakeInput{
		Step:      r.step,
		Claims:    activities.Claims(r.request.Kind, plan),
		Scheduled: activities.Scheduled{To: *r.request.To, Due: r.due},
		Signal:    SignalCancel,
		By:        operation.Identity{Name: "the scheduled growth " + r.result.ID},
	})
	for _, id := range cancelled {
		r.note(ctx, "cancelled the scheduled shrink "+id+", which still held the pool")
	}
	return err == nil, err
}
