package workflows

import (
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
			// A reset in Temporal starts a new run, whose rollback must still know the marks as its own.
			Holder:  mark.Holder{Operation: info.WorkflowExecution.ID, Run: info.OriginalRunID},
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

// forward is the pipeline. Whatever ends it, operate then rolls back what is unfinished.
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
