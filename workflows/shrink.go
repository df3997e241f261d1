package workflows

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// shrink cordons every node, then lets each go forward by itself as soon as it is empty.
func (r *run) shrink(ctx workflow.Context) error {
	if err := r.cordon(ctx); err != nil {
		return err
	}
	for _, batch := range r.byGroup(r.nodes) {
		r.spawn(ctx, func(ctx workflow.Context) error { return r.removeInTurn(ctx, batch) })
	}
	r.dispatch(ctx, where(r.nodes, func(n *node) bool { return !n.moving }))
	for {
		if err := workflow.Await(ctx, func() bool { return len(r.moving()) > 0 || !slices.ContainsFunc(r.nodes, (*node).unfinished) }); err != nil {
			return err
		}
		if len(r.moving()) == 0 {
			break
		}
		if err := r.evict(ctx); err != nil {
			return err
		}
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

func (r *run) moving() []*node { return where(r.nodes, func(n *node) bool { return n.moving }) }

func (r *run) job(nodes []*node) move.Job {
	// Validate has seen the setting.
	parallel, _ := r.request.Parallel.Of(len(r.nodes))
	return move.Job{Holder: r.step.Holder, Nodes: targets(nodes), Parallel: parallel, Allow: r.request.Allow, Drain: r.request.Drain, Linger: linger(len(r.nodes), r.batches)}
}

// linger is how long an emptied node waits for others to go forward with. Each batch costs cloud calls, and names
// every remaining node in the history, so the wait doubles as batches mount up: a day of them still fits.
func linger(nodes, batches int) time.Duration {
	const batchesPerDoubling, mostDoublings = 12, 10
	first := time.Second + time.Duration(nodes)*5*time.Millisecond
	return first << min(batches/batchesPerDoubling, mostDoublings)
}

// evict runs the one mover for all nodes until some are empty, or another is handed back to it.
func (r *run) evict(ctx workflow.Context) error {
	nodes := r.moving()
	var outcomes []move.Outcome
	handedBack, err := until(ctx, func() bool { return len(r.moving()) > len(nodes) }, func(ctx workflow.Context) error {
		return r.act(ctx, func(ctx workflow.Context) (err error) {
			outcomes, err = call(ctx, working, "Move the pods of "+list(nodes), steps.MovePods, activities.MoveInput{Step: r.step, Job: r.job(nodes)})
			r.keepLastWords(err)
			return err
		})
	})
	if err != nil && !handedBack {
		return err
	}
	if len(outcomes) > 0 {
		r.batches++
	}
	var emptied, vetoed []*node
	for _, outcome := range outcomes {
		n := r.named(outcome.Node)
		n.moving, n.Note, n.owed = false, "", outcome.Owed
		n.noteMoved(outcome.Moved)
		if outcome.Verdict == move.Vetoed {
			n.Note, vetoed = objections[move.Vetoed], append(vetoed, n)
		} else {
			emptied = append(emptied, n)
		}
	}
	r.dispatch(ctx, emptied)
	r.spawn(ctx, func(ctx workflow.Context) error { return r.giveBack(ctx, working, vetoed) })
	return nil
}

// keepLastWords saves what each node was waiting for when the mover was stopped, for the result.
func (r *run) keepLastWords(err error) {
	var progress operation.Progress
	var cancelled *temporal.CanceledError
	var lost *temporal.TimeoutError
	if (errors.As(err, &cancelled) && cancelled.Details(&progress) == nil) || (errors.As(err, &lost) && lost.LastHeartbeatDetails(&progress) == nil) {
		for _, live := range progress.Nodes {
			r.named(live.Name).Note = live.Note
		}
	}
}

func (r *run) dispatch(ctx workflow.Context, emptied []*node) {
	r.advance(ctx, emptied, operation.NodeEmptied)
	for _, batch := range r.byGroup(emptied) {
		r.spawn(ctx, func(ctx workflow.Context) error { return r.verify(ctx, batch) })
	}
}

func (r *run) verify(ctx workflow.Context, nodes []*node) error {
	input := activities.VerifyInput{Batch: r.batch(nodes), Exclude: r.lbWait > 0}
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
