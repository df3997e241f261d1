package activities

import (
	"context"
	"slices"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
)

// Withdraw lowers a group's count to the machines that it has, and lifts any protection that this took.
func (a *Activities) Withdraw(ctx context.Context, in GroupInput) error {
	if err := a.guard(ctx, in.Step); err != nil {
		return err
	}
	return a.withdraw(ctx, in.Group)
}

func (a *Activities) withdraw(ctx context.Context, group cloud.GroupID) error {
	provider, err := a.Clouds.For(group)
	if err != nil {
		return err
	}
	err = provider.Withdraw(ctx, group, func(machines []cloud.MachineRef) error {
		return a.Cluster.Remember(ctx, func(memory *kube.Memory) {
			remembered := memory.Group(group)
			for _, machine := range machines {
				if !slices.Contains(remembered.Protected, machine) {
					remembered.Protected = append(remembered.Protected, machine)
				}
			}
		})
	})
	if err != nil {
		return err
	}
	return a.unprotect(ctx, group)
}

func (a *Activities) unprotect(ctx context.Context, group cloud.GroupID) error {
	provider, err := a.Clouds.For(group)
	if err != nil {
		return err
	}
	memory, err := a.Cluster.Recall(ctx)
	if err != nil || len(memory.Group(group).Protected) == 0 {
		return err
	}
	if err := provider.Unprotect(ctx, group, memory.Group(group).Protected); err != nil {
		return err
	}
	return a.Cluster.Remember(ctx, func(memory *kube.Memory) { memory.Group(group).Protected = nil })
}
