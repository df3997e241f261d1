package activities

import (
	"context"
	"sync"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// NodesInput names the nodes of a step.
type NodesInput struct {
	Step
	Nodes []move.Target `json:"nodes"`
}

// Cordon cordons and marks every node.
func (a *Activities) Cordon(ctx context.Context, in NodesInput) error {
	if err := a.guard(ctx, in.Step); err != nil {
		return err
	}
	return kube.Each(in.Nodes, func(node move.Target) error { return a.Cluster.Cordon(ctx, in.Holder, node.Name, node.UID) })
}

// MoveInput is a job for the mover.
type MoveInput struct {
	Step
	Job move.Job `json:"job"`
	// Owed is set for AwaitReplacements.
	Owed []move.Baseline `json:"owed,omitempty"`
}

// MovePods empties nodes, and returns as soon as some have a verdict.
func (a *Activities) MovePods(ctx context.Context, in MoveInput) ([]move.Outcome, error) {
	hooks, flush := a.hooks(ctx, in.Holder, a.frequentGuard(in.Step))
	defer flush()
	return a.Mover.Run(ctx, in.Job, hooks)
}

// AwaitReplacements waits for the successors of a dead node's pods.
func (a *Activities) AwaitReplacements(ctx context.Context, in MoveInput) error {
	hooks, flush := a.hooks(ctx, in.Holder, a.frequentGuard(in.Step))
	defer flush()
	return a.Mover.Await(ctx, in.Job, in.Owed, hooks)
}

// HandOver ends a drain: the nodes stay cordoned, with no mark of ebb's.
func (a *Activities) HandOver(ctx context.Context, in NodesInput) error {
	return kube.Each(in.Nodes, func(node move.Target) error { return a.Cluster.HandOver(ctx, in.Holder, node.Name) })
}

// GiveBack settles the detached pods of nodes that stay, and undoes the operation's marks on them.
// It needs no lock, because it touches only what carries the operation's own mark.
func (a *Activities) GiveBack(ctx context.Context, in NodesInput) (move.Settlement, error) {
	var names []string
	for _, node := range in.Nodes {
		names = append(names, node.Name)
	}
	return a.giveBack(ctx, in.Holder, names)
}

func (a *Activities) giveBack(ctx context.Context, holder mark.Holder, nodes []string) (move.Settlement, error) {
	hooks, flush := a.hooks(ctx, holder, context.Context.Err)
	defer flush()
	settlement, err := a.Mover.Settle(ctx, holder, nodes, hooks)
	if err != nil {
		return settlement, err
	}
	return settlement, kube.Each(nodes, func(node string) error { return a.Cluster.Release(ctx, holder, node) })
}

// hooks records Events off the mover's path; flush waits for them.
func (a *Activities) hooks(ctx context.Context, holder mark.Holder, guard func(context.Context) error) (hooks move.Hooks, flush func()) {
	var events sync.WaitGroup
	return move.Hooks{
		Guard:    guard,
		Progress: func(nodes []operation.Node) { tell(ctx, operation.Progress{Nodes: nodes}) },
		Moved: func(event move.PodEvent) {
			events.Go(func() {
				a.Cluster.PodEvent(ctx, event.Pod, kube.Event{Holder: holder, Reason: string(event.Action), Message: event.Message()})
			})
		},
	}, events.Wait
}
