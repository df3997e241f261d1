package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

const (
	defaultLBWait = 30 * time.Second
	firstRenewal  = 30 * time.Second
)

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

// NeedsApproval reports whether an operation will wait for someone to approve its plan.
func NeedsApproval(request operation.Request) bool {
	return !request.Approved && request.Kind != operation.Drain
}

func (r *run) approve(ctx workflow.Context) error {
	if NeedsApproval(r.request) {
		r.record(ctx, operation.Entry{Type: operation.EntryAwaiting})
	} else {
		r.approver = &r.request.By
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
