package activities

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// Removal is a verified batch and what becomes of its machines.
type Removal struct {
	Batch
	Mode operation.Mode `json:"mode"`
	// KeepSize, if above zero, is the count that the group keeps, so that the cloud replaces the machines.
	KeepSize int `json:"keepSize,omitempty"`
	// Repeat is set when an earlier step may have begun the same removal.
	Repeat bool `json:"repeat,omitempty"`
}

// Removed says how a removal went.
type Removed struct {
	Judgement
	// Lost are the positions of machines that were to be parked but no longer exist.
	Lost map[int]bool `json:"lost,omitempty"`
}

// Untouched is FinishRemoval's objection to a machine that the cloud was never told to remove.
const Untouched move.Verdict = "untouched"

// RemoveMachines judges the batch once more, deletes or parks the machines that pass, and then deletes their Nodes.
func (a *Activities) RemoveMachines(ctx context.Context, in Removal) (Removed, error) {
	if err := a.guard(ctx, in.Step); err != nil {
		return Removed{}, err
	}
	judgement, group, err := a.judge(ctx, in.Batch, a.Mover.Look)
	if err != nil {
		return Removed{}, err
	}
	return a.remove(ctx, in, group, judgement)
}

// FinishRemoval is for a rollback that cut a removal short. It sees out the machines that are already going, and no others.
func (a *Activities) FinishRemoval(ctx context.Context, in Removal) (Removed, error) {
	// A request that was in flight needs a moment to show in the cloud's reads.
	if err := cloud.Sleep(ctx, 2*time.Second); err != nil {
		return Removed{}, err
	}
	group, err := a.Clouds.Describe(ctx, in.Group)
	if err != nil {
		return Removed{}, err
	}
	judgement := Judgement{Objections: map[int]move.Verdict{}}
	for i, leaver := range in.Leavers {
		machine, _ := group.Member(leaver.Machine)
		if machine.State.Counted() || (machine.State == cloud.Parked && in.Mode == operation.Delete) {
			judgement.Objections[i] = Untouched
		}
	}
	return a.remove(ctx, in, group, judgement)
}

func (a *Activities) remove(ctx context.Context, in Removal, group cloud.Group, judgement Judgement) (Removed, error) {
	removed := Removed{Judgement: judgement, Lost: map[int]bool{}}
	for i, leaver := range in.Leavers {
		if _, exists := group.Member(leaver.Machine); !exists && in.Mode == operation.Deallocate {
			removed.Lost[i] = true
		}
	}
	leavers := judgement.cleared(in.Batch)
	if len(leavers) == 0 {
		return removed, nil
	}
	existing := slices.DeleteFunc(slices.Clone(leavers), func(l Leaver) bool { return removed.Lost[slices.Index(in.Leavers, l)] })
	if err := a.turnOff(ctx, in, existing); err != nil {
		return removed, err
	}
	return removed, a.bury(ctx, in, leavers)
}

func (a *Activities) turnOff(ctx context.Context, in Removal, leavers []Leaver) error {
	provider, err := a.Clouds.For(in.Group)
	if err != nil {
		return err
	}
	machines := machinesOf(leavers)
	if in.Repeat {
		ctx = cloud.AsRepeat(ctx)
	}
	switch {
	case in.Mode == operation.Deallocate:
		return provider.Park(ctx, in.Group, machines)
	case in.KeepSize > 0:
		return provider.Replace(ctx, in.Group, machines, in.KeepSize)
	}
	return provider.Delete(ctx, in.Group, machines)
}
