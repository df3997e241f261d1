package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

func (r *run) repair(ctx workflow.Context) error {
	input := activities.RepairInput{PlanInput: activities.PlanInput{Step: r.step, Request: r.request}, Findings: r.plan.Findings}
	err := r.act(ctx, func(ctx workflow.Context) (err error) {
		r.leftovers, err = call(ctx, working, "Repair what was found", steps.Repair, input)
		return err
	})
	if err != nil {
		return err
	}
	findings := slices.Clone(r.plan.Findings)
	for i := range findings {
		findings[i].Repaired = findings[i].Repair != ""
	}
	r.record(ctx, operation.Entry{Type: operation.EntryRepaired, Findings: findings})
	return nil
}
