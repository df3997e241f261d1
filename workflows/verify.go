package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// verifyEach sends emptied nodes on, a batch for each group, beside the moves that remain.
func (r *run) verifyEach(ctx workflow.Context, emptied []*node) {
	r.advance(ctx, emptied, operation.NodeEmptied)
	for _, batch := range r.byGroup(emptied) {
		r.spawn(ctx, func(ctx workflow.Context) error { return r.verify(ctx, batch) })
	}
}

func (r *run) verification(nodes []*node) activities.VerifyInput {
	input := activities.VerifyInput{Batch: r.batch(nodes), Allow: r.request.Allow, Exclude: r.lbWait > 0}
	for _, other := range targets(where(r.nodes, func(n *node) bool { return n.unfinished() && !n.moving && !slices.Contains(nodes, n) })) {
		input.Passed = append(input.Passed, other.Name)
	}
	return input
}

func (r *run) verify(ctx workflow.Context, nodes []*node) error {
	input := r.verification(nodes)
	judgement, err := call(ctx, working, "Verify "+list(nodes), steps.Verify, input)
	if err != nil {
		return err
	}
	if nodes, err = r.heed(ctx, nodes, judgement); err != nil || len(nodes) == 0 {
		return err
	}
	if r.request.Kind == operation.Drain {
		return r.handOver(ctx, nodes)
	}
	if input.Exclude {
		r.advance(ctx, nodes, operation.NodeExcluded)
		if err := sleep(ctx, r.lbWait, "Wait for load balancers"); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		n.queued = true
	}
	return nil
}

var objections = map[move.Verdict]string{
	move.Vetoed:       "someone uncordoned it, which is a veto",
	move.Vanished:     "its Node has gone or was replaced while the machine runs",
	activities.Joined: "it has joined the cluster since the plan was made",
}

// heed sends each node that met an objection where it belongs, and returns the others.
func (r *run) heed(ctx workflow.Context, nodes []*node, judgement activities.Judgement) (cleared []*node, err error) {
	if judgement.Grew != "" {
		r.advance(ctx, where(nodes, func(n *node) bool { return n.State == operation.NodeRemoving }), operation.NodeEmptied)
		return nil, &ending{State: operation.Failed, Message: "stopped: " + judgement.Grew}
	}
	var occupied, kept []*node
	for i, n := range nodes {
		switch verdict := judgement.Objections[i]; verdict {
		case "":
			cleared = append(cleared, n)
		case move.Occupied:
			n.moving, occupied = true, append(occupied, n)
		case move.Owing:
			n.Note = judgement.Debts[i]
			r.spawn(ctx, func(ctx workflow.Context) error { return r.awaitDebts(ctx, n) })
		case move.Silent:
			r.spawn(ctx, func(ctx workflow.Context) error { return r.awaitSilence(ctx, n) })
		default:
			n.Note, kept = objections[verdict], append(kept, n)
		}
	}
	r.advance(ctx, occupied, operation.NodeCordoned)
	r.spawn(ctx, func(ctx workflow.Context) error { return r.giveBack(ctx, working, kept) })
	return cleared, nil
}

// awaitDebts holds a node whose workload has fallen short since the mover's verdict. Handing it back would stop the mover,
// which would forget what the other nodes had been repaid, and whose watches might not show the shortfall yet.
func (r *run) awaitDebts(ctx workflow.Context, n *node) error {
	alone := []*node{n}
	r.advance(ctx, alone, operation.NodeEmptied)
	if err := do(ctx, working, "Wait for the workloads of "+n.Name, steps.AwaitDebts, r.verification(alone)); err != nil {
		return err
	}
	n.Note = ""
	return r.verify(ctx, alone)
}

// awaitSilence holds a node whose kubelet has died on a running machine: NotReady alone proves nothing.
func (r *run) awaitSilence(ctx workflow.Context, n *node) error {
	n.Note = "its kubelet is silent, so its pods cannot be seen to exit; --allow " + string(operation.ConsentFor(operation.BlockUnreachable, n.Name, "")) + " would go on"
	r.advance(ctx, []*node{n}, operation.NodeCordoned)
	if err := do(ctx, working, "Wait for word of "+n.Name, steps.AwaitSilence, r.batch([]*node{n})); err != nil {
		return err
	}
	// If the kubelet is back, the mover has still to see the pods exit; if the machine is off, it passes the node straight on.
	n.Note, n.moving = "", true
	return nil
}

func (r *run) handOver(ctx workflow.Context, nodes []*node) error {
	err := do(ctx, working, "Leave "+list(nodes)+" cordoned", steps.HandOver, activities.NodesInput{Step: r.step, Nodes: targets(nodes)})
	if err == nil {
		r.advance(ctx, nodes, operation.NodeDrained)
	}
	return err
}
