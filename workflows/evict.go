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

// evict keeps the mover at work until no node is left, or can still come back to it.
func (r *run) evict(ctx workflow.Context) error {
	for {
		err := workflow.Await(ctx, func() bool { return len(r.moving()) > 0 || !slices.ContainsFunc(r.nodes, (*node).unfinished) })
		if err != nil || len(r.moving()) == 0 {
			return err
		}
		if err := r.movePods(ctx); err != nil {
			return err
		}
	}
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

// movePods runs the one mover for all nodes until some are empty, or another is handed back to it.
func (r *run) movePods(ctx workflow.Context) error {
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
	r.verifyEach(ctx, emptied)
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
