package workflows

import (
	"context"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/report"
)

// steps only lends its methods' names; the worker has the real ones.
var steps *activities.Activities

// A step's attempt has no time limit of its own: the deadline bounds it, and heartbeats show a dead worker.
const (
	unbounded        = 10 * 365 * 24 * time.Hour
	heartbeatTimeout = 6 * time.Second
)

// The ways in which a step is retried.
var (
	// reading gives up soon, so that a person hears of an unreachable cluster or cloud at once.
	reading = temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: 3}
	// working goes on until the deadline.
	working = temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, BackoffCoefficient: 1.5, MaximumInterval: 30 * time.Second}
	// tidying counts attempts and not time, so that a rollback survives any length of downtime.
	tidying = temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: 12}
)

func withOptions(ctx workflow.Context, retry temporal.RetryPolicy, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: unbounded,
		HeartbeatTimeout:    heartbeatTimeout,
		// A rollback must not race the step that it undoes.
		WaitForCancellation: true,
		RetryPolicy:         &retry,
		Summary:             report.EscapeMarkdown(summary),
	})
}

// call runs a step that has a result.
func call[In, Out any](ctx workflow.Context, retry temporal.RetryPolicy, summary string, step func(context.Context, In) (Out, error), in In) (out Out, err error) {
	if err = ctx.Err(); err == nil {
		err = workflow.ExecuteActivity(withOptions(ctx, retry, summary), step, in).Get(ctx, &out)
	}
	return out, err
}

// do runs a step that has none.
func do[In any](ctx workflow.Context, retry temporal.RetryPolicy, summary string, step func(context.Context, In) error, in In) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return workflow.ExecuteActivity(withOptions(ctx, retry, summary), step, in).Get(ctx, nil)
}

func sleep(ctx workflow.Context, d time.Duration, summary string) error {
	return workflow.NewTimerWithOptions(ctx, d, workflow.TimerOptions{Summary: summary}).Get(ctx, nil)
}

// InspectName is the workflow through which a command with --target reads the cluster. It is no operation.
const InspectName = "EbbInspect"

func inspect(ctx workflow.Context, question activities.Question) (activities.Answer, error) {
	return call(ctx, reading, "Read cluster and cloud", steps.Inspect, question)
}
