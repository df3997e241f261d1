package activities

import (
	"context"
	"errors"
	"slices"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/internal/reconcile"
	"github.com/ebb-project/ebb/operation"
)

// RepairInput is an approved list of findings.
type RepairInput struct {
	PlanInput
	Findings []operation.Finding `json:"findings"`
}

// Repair compares everything afresh, and mends those approved findings that still stand.
// It returns what could not be mended.
func (a *Activities) Repair(ctx context.Context, in RepairInput) (leftovers []string, err error) {
	_, found, err := a.compare(ctx, in.PlanInput)
	if err != nil {
		return nil, err
	}
	// Like fixes go together, so that a group gets one cloud call for them all.
	type likeness struct {
		action reconcile.Action
		group  cloud.GroupID
		holder mark.Holder
	}
	var order []likeness
	alike := map[likeness][]reconcile.Fix{}
	for _, fix := range reconcile.Find(found) {
		approved := slices.ContainsFunc(in.Findings, func(f operation.Finding) bool {
			return f.Repair != "" && f.Kind == fix.Kind && f.Object == fix.Object && f.UID == fix.UID
		})
		if !approved {
			continue
		}
		key := likeness{fix.Action, fix.Group, fix.Holder}
		if alike[key] == nil {
			order = append(order, key)
		}
		alike[key] = append(alike[key], fix)
	}
	for _, key := range order {
		if err := a.guard(ctx, in.Step); err != nil {
			return nil, err
		}
		left, err := a.repair(ctx, in.Holder, alike[key], found.Memory)
		if err != nil {
			return nil, err
		}
		leftovers = append(leftovers, left...)
	}
	return leftovers, nil
}

func (a *Activities) repair(ctx context.Context, self mark.Holder, fixes []reconcile.Fix, memory *kube.Memory) (leftovers []string, err error) {
	first := fixes[0]
	var leavers []Leaver
	var nodes []string
	for _, fix := range fixes {
		leaver := leaverOf(fix.Machine.MachineRef, fix.Node)
		leavers, nodes = append(leavers, leaver), append(nodes, leaver.Name)
	}
	switch first.Action {
	case reconcile.Park:
		removal := Removal{Batch: Batch{Step: Step{Holder: self}, Group: first.Group}, Mode: operation.Deallocate}
		if err := a.turnOff(ctx, removal, leavers); err != nil {
			return nil, err
		}
		return nil, a.buryParked(ctx, self, first.Group, leavers)
	case reconcile.Bury:
		return nil, a.buryParked(ctx, self, first.Group, leavers)
	case reconcile.Adopt:
		return nil, a.adopt(ctx, self, first.Group, leavers, memory)
	case reconcile.GiveBack:
		slices.Sort(nodes)
		settlement, err := a.giveBack(ctx, first.Holder, slices.Compact(nodes))
		return settlement.Leftovers, err
	case reconcile.Withdraw:
		return nil, a.withdraw(ctx, first.Group)
	case reconcile.Unprotect:
		return nil, a.unprotect(ctx, first.Group)
	case reconcile.Unlock:
		return nil, kube.Each(fixes, func(fix reconcile.Fix) error { return a.Cluster.DeleteLease(ctx, fix.Lease) })
	}
	return nil, nil
}

func (a *Activities) adopt(ctx context.Context, self mark.Holder, group cloud.GroupID, started []Leaver, memory *kube.Memory) error {
	provider, err := a.Clouds.For(group)
	if err != nil {
		return err
	}
	machines := machinesOf(started)
	shortage, err := provider.Start(ctx, group, machines)
	if err != nil {
		return err
	}
	if shortage != nil {
		return errors.Join(cloud.ErrRejected, errors.New(shortage.Message))
	}
	if err := a.restore(ctx, self, started, memory.Group(group).Parked); err != nil {
		return err
	}
	return a.forgetParked(ctx, group, machines)
}
