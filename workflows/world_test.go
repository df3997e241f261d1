package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
	"github.com/ebb-project/ebb/workflows"
)

// world stands in for the activities of a pool whose nodes a and b are to go, on a clock that skips waits.
type world struct {
	*testsuite.TestWorkflowEnvironment
	t       *testing.T
	planned activities.Planned
	stock   activities.Stock
	// A test changes how a step answers through these.
	recheck func() activities.Rechecked
	verdict func(node string) move.Verdict
	verify  func(activities.VerifyInput) activities.Judgement
	remove  func(activities.Removal) (activities.Removed, error)
	finish  func() (activities.Removed, error)

	mu    sync.Mutex
	calls []string
}

func newWorld(t *testing.T) *world {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	groups := []operation.GroupPlan{{ID: "group", Name: "web", Pool: "web", Mode: operation.Delete, Max: 9, Desired: 3, Size: 3, Target: 1}}
	w := &world{
		TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(), t: t,
		planned: activities.Planned{Cluster: "cluster", Plan: operation.Plan{Groups: groups, Nodes: []operation.NodePlan{
			{Name: "a", UID: "uid-a", Machine: "i-a"}, {Name: "b", UID: "uid-b", Machine: "i-b"},
		}}},
		recheck: func() activities.Rechecked { return activities.Rechecked{Groups: groups} },
		verdict: func(string) move.Verdict { return move.Emptied },
		verify:  func(activities.VerifyInput) activities.Judgement { return activities.Judgement{} },
		remove:  func(activities.Removal) (activities.Removed, error) { return activities.Removed{}, nil },
	}
	// These limits are on the real clock, and a loaded host passes their defaults of a few seconds.
	w.SetTestTimeout(time.Minute).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	workflows.Register(w, nil)
	step(w, "Plan", func(activities.PlanInput) (activities.Planned, error) { return w.planned, nil })
	step(w, "Lock", func(activities.LockInput) ([]operation.Blocker, error) { return nil, nil })
	step(w, "Recheck", func(activities.RecheckInput) (activities.Rechecked, error) { return w.recheck(), nil })
	step(w, "Cordon", func(activities.NodesInput) (struct{}, error) { return struct{}{}, nil })
	step(w, "MovePods", w.movePods)
	step(w, "Verify", func(in activities.VerifyInput) (activities.Judgement, error) { return w.verify(in), nil })
	w.RegisterActivityWithOptions(func(context.Context, activities.VerifyInput) error { return nil }, activity.RegisterOptions{Name: "AwaitDebts"})
	step(w, "RemoveMachines", func(in activities.Removal) (activities.Removed, error) { return w.remove(in) })
	step(w, "FinishRemoval", func(activities.Removal) (activities.Removed, error) { return w.finish() })
	step(w, "GiveBack", func(activities.NodesInput) (move.Settlement, error) { return move.Settlement{}, nil })
	step(w, "TakeStock", func(activities.GroupInput) (activities.Stock, error) { return w.stock, nil })
	step(w, "Withdraw", func(activities.GroupInput) (struct{}, error) { return struct{}{}, nil })
	step(w, "Unlock", func(activities.Step) (struct{}, error) { return struct{}{}, nil })
	// The real one runs throughout, which would stop the clock from skipping.
	w.RegisterActivityWithOptions(func(context.Context, activities.LockInput) error { return nil }, activity.RegisterOptions{Name: "HoldLocks"})
	return w
}

func step[In, Out any](w *world, name string, answer func(In) (Out, error)) {
	w.RegisterActivityWithOptions(func(_ context.Context, in In) (Out, error) {
		call := []string{name}
		for _, target := range nodesOf(in) {
			call = append(call, target.Name)
		}
		w.mu.Lock()
		w.calls = append(w.calls, strings.Join(call, " "))
		w.mu.Unlock()
		return answer(in)
	}, activity.RegisterOptions{Name: name})
}

func nodesOf(input any) (nodes []move.Target) {
	switch in := input.(type) {
	case activities.NodesInput:
		return in.Nodes
	case activities.MoveInput:
		return in.Job.Nodes
	case activities.VerifyInput:
		return nodesOf(activities.Removal{Batch: in.Batch})
	case activities.Removal:
		for _, leaver := range in.Leavers {
			nodes = append(nodes, leaver.Target)
		}
	}
	return nodes
}

func (w *world) movePods(in activities.MoveInput) (outcomes []move.Outcome, err error) {
	for _, node := range in.Job.Nodes {
		outcomes = append(outcomes, move.Outcome{Node: node.Name, Verdict: w.verdict(node.Name), Moved: []string{"shop/on-" + node.Name}})
	}
	return outcomes, nil
}

func (w *world) called() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

func (w *world) signalAt(after time.Duration, signal string) {
	w.RegisterDelayedCallback(func() { w.SignalWorkflow(signal, operation.Identity{Name: "on-call"}) }, after)
}

// run also holds each outcome to the promise that a failure carries its Result.
func (w *world) run(request operation.Request) (result operation.Result) {
	request.Nodes = []string{"a", "b"}
	w.ExecuteWorkflow(workflows.Names[operation.Remove], request)
	var failure *temporal.ApplicationError
	if err := w.GetWorkflowError(); errors.As(err, &failure) {
		require.NoError(w.t, failure.Details(&result))
		require.Equal(w.t, string(result.State), failure.Type())
	} else {
		require.NoError(w.t, w.GetWorkflowResult(&result))
	}
	return result
}

func states(result operation.Result) (all []operation.NodeState) {
	for _, node := range result.Nodes {
		all = append(all, node.State)
	}
	return all
}
