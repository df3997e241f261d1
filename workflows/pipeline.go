package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/operation"
)

// Observer is told of each journal entry as it is made, and not again on replay. It must not block.
type Observer func(operation.Result, operation.Entry)

// Registry is a worker, a replayer or a test environment.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register adds every workflow. observe may be nil.
func Register(registry Registry, observe Observer) {
	for kind, name := range Names {
		registry.RegisterWorkflowWithOptions(func(ctx workflow.Context, request operation.Request) (operation.Result, error) {
			request.Kind = kind
			return operate(ctx, request, observe)
		}, workflow.RegisterOptions{Name: name})
	}
	registry.RegisterWorkflowWithOptions(inspect, workflow.RegisterOptions{Name: InspectName})
}

// run is the state of one operation.
type run struct {
	request operation.Request
	result  operation.Result
	observe Observer
	step    activities.Step
	// due is when a schedule meant this run to start; zero for any other run.
	due time.Time

	plan   operation.Plan
	lbWait time.Duration
	claims []activities.Claim
	nodes  []*node
	// cordoned is set once any node may carry this run's marks.
	cordoned bool
	// batches counts the times that the mover has come back with nodes.
	batches int
	// keepSize is the count that each group is held at while its machines are replaced in place.
	keepSize map[int]int
	// shortfall says why the pipeline ran to its end without getting all that was asked.
	shortfall string
	// unsettled are the groups that may have an unmet request or scale-in protection of this run's.
	unsettled map[int]bool
	leftovers []string

	steering
	// tasks are the parts of the pipeline that run beside each other.
	tasks workflow.WaitGroup
	// holders keep the locks fresh, through the rollback too.
	holders     workflow.WaitGroup
	stopHolding workflow.CancelFunc
}

func operate(ctx workflow.Context, request operation.Request, observe Observer) (operation.Result, error) {
	info := workflow.GetInfo(ctx)
	r := &run{
		request: request,
		result:  operation.NewResult(info.WorkflowExecution.ID),
		observe: observe,
		step: activities.Step{
			Holder:  mark.Holder{Operation: info.WorkflowExecution.ID, Run: info.WorkflowExecution.RunID},
			Cluster: request.Cluster,
		},
		keepSize:    map[int]int{},
		unsettled:   map[int]bool{},
		tasks:       workflow.NewWaitGroup(ctx),
		holders:     workflow.NewWaitGroup(ctx),
		stopHolding: func() {},
	}
	// The rollback must outlive every kind of stop, so stops cancel only work.
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	work := r.begin(ctx, lasting)
	r.fail(r.forward(work, lasting))
	r.tasks.Wait(lasting)
	r.rollBack(lasting)
	return r.end(lasting)
}

func (r *run) forward(ctx, lasting workflow.Context) error {
	if err := r.request.Validate(); err != nil {
		return &ending{State: operation.Refused, Message: err.Error(), Invalid: true}
	}
	if err := r.makePlan(ctx); err != nil {
		return err
	}
	if err := r.approve(ctx); err != nil {
		return err
	}
	if err := r.lock(ctx, lasting); err != nil {
		return err
	}
	if r.request.Kind == operation.Reconcile {
		return r.repair(ctx)
	}
	if err := r.recheck(ctx); err != nil {
		return err
	}
	if err := r.withdrawUnmet(ctx); err != nil {
		return err
	}
	switch {
	case r.request.Replace:
		return r.replace(ctx)
	case len(r.nodes) > 0:
		return r.shrink(ctx)
	}
	return r.grow(ctx)
}

func (r *run) makePlan(ctx workflow.Context) error {
	input := activities.PlanInput{Step: r.step, Request: r.request}
	planned, err := call(ctx, reading, "Plan", steps.Plan, input)
	if err != nil {
		return err
	}
	overtook, err := r.overtake(ctx, planned.Plan)
	if overtook {
		planned, err = call(ctx, reading, "Plan again", steps.Plan, input)
	}
	if err != nil {
		return err
	}
	r.adopt(planned)
	r.record(ctx, operation.Entry{Type: operation.EntryPlanned, Plan: &planned.Plan})
	switch {
	case r.tooLate(ctx):
		return r.skipped(ctx)
	case len(r.plan.Blockers) > 0:
		return &ending{State: operation.Refused, Message: "nothing was changed"}
	case r.plan.Idle != "":
		return &ending{State: operation.Succeeded, Message: "nothing to do: " + r.plan.Idle}
	}
	return nil
}

const (
	defaultLBWait = 30 * time.Second
	firstRenewal  = 30 * time.Second
)

func (r *run) adopt(planned activities.Planned) {
	r.plan, r.step.Cluster = planned.Plan, planned.Cluster
	for _, chosen := range r.plan.Nodes {
		r.nodes = append(r.nodes, newNode(chosen, r.request.Allow))
	}
	switch {
	case r.request.Kind == operation.Drain:
	case r.request.LBWait != nil:
		r.lbWait = *r.request.LBWait
	case planned.LoadBalancers:
		r.lbWait = defaultLBWait
	}
}

func (r *run) approve(ctx workflow.Context) error {
	if r.request.Approved || r.request.Kind == operation.Drain {
		r.approver = &r.request.By
	} else {
		r.record(ctx, operation.Entry{Type: operation.EntryAwaiting})
	}
	if err := workflow.Await(ctx, func() bool { return r.approver != nil }); err != nil {
		return err
	}
	r.record(ctx, operation.Entry{Type: operation.EntryApproved, By: *r.approver})
	return nil
}

// lock keeps the locks fresh until the workflow ends, and stops the work if one is lost.
func (r *run) lock(ctx, lasting workflow.Context) error {
	r.claims = activities.Claims(r.request.Kind, r.plan)
	r.step.Holder.Lock = r.claims[0].Subject.LeaseName()
	input := activities.LockInput{Step: r.step, Claims: r.claims, Scheduled: r.scheduledShrink()}
	busy, err := call(ctx, working, "Lock", steps.Lock, input)
	if err != nil {
		return err
	}
	if len(busy) > 0 {
		return &ending{State: operation.Refused, Message: "nothing was changed", Blockers: busy}
	}
	r.record(ctx, operation.Entry{Type: operation.EntryLocked})
	var holding workflow.Context
	holding, r.stopHolding = workflow.WithCancel(lasting)
	r.holders.Go(holding, func(ctx workflow.Context) {
		// Stopping the step takes a heartbeat, which a short operation is spared.
		if sleep(ctx, firstRenewal, "Until the lock needs renewing") == nil {
			r.fail(do(ctx, working, "Keep the lock fresh", steps.HoldLocks, input))
		}
	})
	return nil
}

func (r *run) recheck(ctx workflow.Context) error {
	now, err := call(ctx, working, "Check the plan again", steps.Recheck, activities.RecheckInput{
		PlanInput: activities.PlanInput{Step: r.step, Request: r.request},
		Nodes:     r.plan.Nodes,
		Groups:    activities.GroupIDs(r.plan),
	})
	if err != nil {
		return err
	}
	if now.Changed != "" {
		message := fmt.Sprintf("the plan no longer holds, as %s; nothing was changed: run the command again", now.Changed)
		return &ending{State: operation.Refused, Message: message, Blockers: now.Blockers}
	}
	r.plan.Groups = now.Groups
	return nil
}
