package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// turnLimit is how long machines wait for their group's previous cloud call. Waiting gathers them into one call,
// and the limit keeps a machine that is slow to go from holding up the rest.
const turnLimit = 30 * time.Second

// removeInTurn sends one group's verified machines to the cloud, all that are ready at a time.
func (r *run) removeInTurn(ctx workflow.Context, members []*node) error {
	queued := func(n *node) bool { return n.queued }
	for {
		err := workflow.Await(ctx, func() bool {
			return slices.ContainsFunc(members, queued) || !slices.ContainsFunc(members, (*node).unfinished)
		})
		batch := where(members, queued)
		if err != nil || len(batch) == 0 {
			return err
		}
		if r.request.Kind == operation.Consolidate {
			// One at a time, so that a pool that answers a removal by growing loses no more.
			batch = batch[:1]
		}
		for _, n := range batch {
			n.queued = false
		}
		done := false
		r.spawn(ctx, func(ctx workflow.Context) error {
			defer func() { done = true }()
			return r.remove(ctx, batch)
		})
		if _, err := until(ctx, func() bool { return done }, func(ctx workflow.Context) error { return sleep(ctx, turnLimit, "Gather the next machines") }); ctx.Err() != nil {
			return err
		}
	}
}

func (r *run) removal(nodes []*node) activities.Removal {
	group := nodes[0].group
	return activities.Removal{Batch: r.batch(nodes), Mode: r.plan.Groups[group].Mode, KeepSize: r.keepSize[group], Repeat: nodes[0].State == operation.NodeRemoving}
}

func (r *run) remove(ctx workflow.Context, nodes []*node) error {
	var removed activities.Removed
	err := r.act(ctx, func(ctx workflow.Context) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		removal := r.removal(nodes)
		if !removal.Repeat {
			r.advance(ctx, nodes, operation.NodeRemoving)
		}
		removed, err = call(ctx, working, fmt.Sprintf("Remove %s (%s)", list(nodes), removal.Mode), steps.RemoveMachines, removal)
		return err
	})
	if err != nil {
		return err
	}
	gone, err := r.heed(ctx, nodes, removed.Judgement)
	r.recordRemoved(ctx, nodes, removed)
	if err != nil {
		return err
	}
	return r.awaitReplacements(ctx, gone)
}

func (r *run) recordRemoved(ctx workflow.Context, nodes []*node, removed activities.Removed) {
	var deleted, parked []*node
	for i, n := range nodes {
		switch {
		case removed.Grew != "" || removed.Objections[i] != "":
		case r.plan.Groups[n.group].Mode == operation.Deallocate && !removed.Lost[i]:
			parked = append(parked, n)
		default:
			deleted = append(deleted, n)
		}
	}
	r.advance(ctx, deleted, operation.NodeDeleted)
	r.advance(ctx, parked, operation.NodeDeallocated)
}

// awaitReplacements is for nodes whose kubelet was dead: some of their pods are replaced only once the Node is deleted.
func (r *run) awaitReplacements(ctx workflow.Context, gone []*node) error {
	gone = where(gone, func(n *node) bool { return len(n.owed) > 0 })
	if len(gone) == 0 {
		return nil
	}
	input := activities.MoveInput{Step: r.step, Job: r.job(gone)}
	for _, n := range gone {
		input.Owed = append(input.Owed, n.owed...)
	}
	return do(ctx, working, "Wait for the replacements of the pods of "+list(gone), steps.AwaitReplacements, input)
}
