package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/operation"
)

func (r *run) groupInput(group int) activities.GroupInput {
	return activities.GroupInput{Step: r.step, Group: cloud.GroupID(r.plan.Groups[group].ID)}
}

func (r *run) takeStock(ctx workflow.Context, group int) (activities.Stock, error) {
	return call(ctx, working, "Read "+r.plan.Groups[group].Name, steps.TakeStock, r.groupInput(group))
}

func (r *run) withdraw(ctx workflow.Context, group int) error {
	r.unsettled[group] = true
	err := r.act(ctx, func(ctx workflow.Context) error {
		return do(ctx, working, "Withdraw what "+r.plan.Groups[group].Name+" has not supplied", steps.Withdraw, r.groupInput(group))
	})
	r.unsettled[group] = err != nil
	return err
}

// withdrawUnmet comes first, so that a removal is not answered by a launch that was still owed.
func (r *run) withdrawUnmet(ctx workflow.Context) error {
	if r.request.Kind != operation.Scale {
		return nil
	}
	for i, group := range r.plan.Groups {
		if group.Desired <= group.Size || group.Target > group.Size {
			continue
		}
		if err := r.withdraw(ctx, i); err != nil {
			return err
		}
		r.note(ctx, fmt.Sprintf("withdrew the unmet request of %s, which asked for %d machines and had %d", group.Name, group.Desired, group.Size))
	}
	return nil
}
