package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// shrink cordons every node, then lets each go forward by itself: evict hands it to verify, and verify to removeInTurn.
func (r *run) shrink(ctx workflow.Context) error {
	if err := r.cordon(ctx); err != nil {
		return err
	}
	for _, batch := range r.byGroup(r.nodes) {
		r.spawn(ctx, func(ctx workflow.Context) error { return r.removeInTurn(ctx, batch) })
	}
	// A machine with no Node has no pods to move.
	r.verifyEach(ctx, where(r.nodes, func(n *node) bool { return !n.moving }))
	if err := r.evict(ctx); err != nil {
		return err
	}
	r.tasks.Wait(ctx)
	return r.checkSize(ctx)
}

func (r *run) cordon(ctx workflow.Context) error {
	err := r.act(ctx, func(ctx workflow.Context) error {
		r.cordoned = true
		return do(ctx, working, "Cordon "+list(r.nodes), steps.Cordon, activities.NodesInput{Step: r.step, Nodes: targets(r.nodes)})
	})
	if err != nil {
		return err
	}
	for _, n := range r.nodes {
		n.moving = n.Name != ""
	}
	r.advance(ctx, r.moving(), operation.NodeCordoned)
	return nil
}

// checkSize catches a machine that someone else killed on the way, since the group then still counts it.
func (r *run) checkSize(ctx workflow.Context) error {
	if r.request.Kind == operation.Drain || r.request.Replace || slices.ContainsFunc(r.nodes, func(n *node) bool { return !n.gone() }) {
		return ctx.Err()
	}
	for _, batch := range r.byGroup(r.nodes) {
		i := batch[0].group
		group := r.plan.Groups[i]
		if r.request.Kind != operation.Scale && (group.Desired > group.Size || r.request.Kind == operation.Consolidate) {
			// What such a group still asks for may be someone else's request.
			continue
		}
		stock, err := r.takeStock(ctx, i)
		if err == nil && stock.Desired > max(group.Target, len(stock.Present)) {
			err = r.withdraw(ctx, i)
		}
		if err != nil {
			return err
		}
		if len(stock.Present) > group.Target {
			r.note(ctx, fmt.Sprintf("%s has %d machines and not %d, as something else added some: `ebb scale` again would remove them", group.Name, len(stock.Present), group.Target))
		}
	}
	return nil
}
