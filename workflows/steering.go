package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// steering is what people and the clock have asked of a run.
type steering struct {
	approver *operation.Identity
	// pauser is set while a pause is wanted; the pause is confirmed once nothing is acting.
	pauser *operation.Identity
	// acting counts the steps under way that may evict a pod or change a machine.
	acting int
	// ending is why the work stopped, once it has.
	ending   *ending
	stopWork workflow.CancelFunc
}

// ending is an outcome other than running to the end of the pipeline.
type ending struct {
	State    operation.State
	Message  string
	By       operation.Identity
	Invalid  bool
	Blockers []operation.Blocker
}

func (e *ending) Error() string { return e.Message }

// begin opens the journal, and returns the context of the work that a stop cancels.
func (r *run) begin(asked, lasting workflow.Context) (work workflow.Context) {
	work, r.stopWork = workflow.WithCancel(lasting)
	schedule, start := r.origin(asked)
	if r.request.Timeout > 0 {
		r.step.Deadline = start.Add(r.request.Timeout)
	}
	r.record(lasting, operation.Entry{Type: operation.EntryRequested, Request: &r.request, By: r.request.By, Schedule: schedule, Deadline: r.step.Deadline})

	workflow.Go(lasting, func(ctx workflow.Context) { r.listen(ctx, asked) })
	workflow.Go(work, r.confirmPauses)
	if r.request.Timeout > 0 {
		workflow.Go(work, r.watchDeadline)
	}
	return work
}

func (r *run) watchDeadline(ctx workflow.Context) {
	if sleep(ctx, max(r.step.Deadline.Sub(workflow.Now(ctx)), 0), "Deadline") != nil {
		return
	}
	message := fmt.Sprintf("the deadline passed (--timeout %s)", r.request.Timeout)
	if r.result.State == operation.AwaitingApproval {
		r.fail(&ending{State: operation.Refused, Message: message + " with no approval; nothing was changed"})
	}
	r.fail(&ending{State: operation.Failed, Message: message})
}

func (r *run) listen(ctx, asked workflow.Context) {
	selector := workflow.NewSelector(ctx)
	on := func(signal string, handle func(by operation.Identity)) {
		selector.AddReceive(workflow.GetSignalChannel(ctx, signal), func(c workflow.ReceiveChannel, _ bool) {
			var by operation.Identity
			c.Receive(ctx, &by)
			handle(by)
		})
	}
	on(SignalApprove, func(by operation.Identity) {
		// An approval counts only for a plan that could be seen.
		if r.result.State == operation.AwaitingApproval && r.approver == nil {
			r.approver = &by
		}
	})
	on(SignalPause, func(by operation.Identity) { r.pauser = &by })
	on(SignalResume, func(by operation.Identity) {
		if r.pauser = nil; r.result.State == operation.Paused {
			r.record(ctx, operation.Entry{Type: operation.EntryResumed, By: by})
		}
	})
	on(SignalCancel, func(by operation.Identity) {
		r.fail(&ending{State: operation.Cancelled, Message: "cancelled by " + by.String(), By: by})
	})
	selector.AddReceive(asked.Done(), func(workflow.ReceiveChannel, bool) {
		r.fail(&ending{State: operation.Cancelled, Message: "cancelled through Temporal"})
	})
	for r.ending == nil {
		selector.Select(ctx)
	}
}

func (r *run) confirmPauses(ctx workflow.Context) {
	unconfirmed := func() bool {
		return r.pauser != nil && r.acting == 0 && r.approver != nil && r.result.State == operation.Running && r.ending == nil
	}
	for workflow.Await(ctx, unconfirmed) == nil {
		r.record(ctx, operation.Entry{Type: operation.EntryPaused, By: *r.pauser})
	}
}

// act runs a step that evicts or changes machines. A pause cuts it short, and it is run again on resume.
func (r *run) act(ctx workflow.Context, step func(workflow.Context) error) error {
	for {
		if err := workflow.Await(ctx, func() bool { return r.pauser == nil }); err != nil {
			return err
		}
		r.acting++
		paused, err := until(ctx, func() bool { return r.pauser != nil }, step)
		r.acting--
		if !paused {
			return err
		}
	}
}

// until runs a step, and cancels it if interrupt comes true first.
func until(ctx workflow.Context, interrupt func() bool, step func(workflow.Context) error) (interrupted bool, err error) {
	scope, cancel := workflow.WithCancel(ctx)
	defer cancel()
	workflow.Go(scope, func(ctx workflow.Context) {
		if workflow.Await(ctx, interrupt) == nil {
			interrupted = true
			cancel()
		}
	})
	err = step(scope)
	return interrupted && err != nil && ctx.Err() == nil, err
}

// spawn runs part of the pipeline beside the rest. Its failure stops all of the work.
func (r *run) spawn(ctx workflow.Context, task func(workflow.Context) error) {
	r.tasks.Go(ctx, func(ctx workflow.Context) { r.fail(task(ctx)) })
}

// fail stops the work. The first cause is the one that counts.
func (r *run) fail(cause error) {
	if cause == nil || r.ending != nil {
		return
	}
	var step *temporal.ApplicationError
	switch {
	case errors.As(cause, &r.ending):
	case errors.As(cause, &step) && step.Type() == activities.ErrTypeInvalid:
		r.ending = &ending{State: operation.Refused, Message: step.Message(), Invalid: true}
	default:
		r.ending = &ending{State: operation.Failed, Message: activities.Message(cause)}
	}
	r.stopWork()
}
