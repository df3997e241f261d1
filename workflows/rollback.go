package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// rollBack undoes whatever is unfinished, and gives up the locks. After a clean run only the locks remain.
// No step of the work is running by now, so its first entry confirms a cancel.
func (r *run) rollBack(ctx workflow.Context) {
	stopped := r.ending
	if stopped == nil {
		r.fail(r.outcome())
	}
	if r.claims == nil {
		return
	}
	if stopped != nil && stopped.State != operation.Refused {
		r.record(ctx, operation.Entry{Type: operation.EntryStopping, Message: stopped.Message, By: stopped.By})
	}
	// Tidying is not bound by the deadline.
	r.step.Deadline = time.Time{}
	if r.cordoned {
		r.leave("uncordon every node", r.giveBack(ctx, tidying, where(r.nodes, func(n *node) bool { return n.unfinished() && !n.inDoubt() })))
		for _, batch := range r.byGroup(where(r.nodes, (*node).inDoubt)) {
			r.leave("learn whether the cloud is removing "+list(batch)+", so the cordon stays", r.finishRemoval(ctx, batch))
		}
	}
	for i, group := range r.plan.Groups {
		if r.unsettled[i] {
			r.leave("withdraw what "+group.Name+" has not supplied", do(ctx, tidying, "Withdraw the request to "+group.Name, steps.Withdraw, r.groupInput(i)))
		}
	}
	r.stopHolding()
	r.leave("release the lock", do(ctx, tidying, "Unlock", steps.Unlock, r.step))
	r.holders.Wait(ctx)
}

// inDoubt is true of a node whose machine the cloud may have been told to remove.
func (n *node) inDoubt() bool { return n.State == operation.NodeRemoving }

func (r *run) leave(undone string, err error) {
	if err != nil {
		r.leftovers = append(r.leftovers, fmt.Sprintf("could not %s (%s): run `ebb reconcile`", undone, activities.Message(err)))
	}
}

func (r *run) giveBack(ctx workflow.Context, retry temporal.RetryPolicy, nodes []*node) error {
	if held := targets(nodes); len(held) > 0 {
		settlement, err := call(ctx, retry, "Give back "+list(nodes), steps.GiveBack, activities.NodesInput{Step: r.step, Nodes: held})
		if err != nil {
			return err
		}
		for _, moved := range settlement.Moves {
			r.named(moved.Node).noteMoved(moved.Pods)
		}
		r.leftovers = append(r.leftovers, settlement.Leftovers...)
	}
	r.advance(ctx, nodes, operation.NodeKept)
	return nil
}

// finishRemoval cannot call back what the cloud has begun, so it sees those machines out and keeps the others.
func (r *run) finishRemoval(ctx workflow.Context, nodes []*node) error {
	removed, err := call(ctx, tidying, "See what became of "+list(nodes), steps.FinishRemoval, r.removal(nodes))
	if err != nil {
		return err
	}
	r.recordRemoved(ctx, nodes, removed)
	return r.giveBack(ctx, tidying, where(nodes, (*node).unfinished))
}
