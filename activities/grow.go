package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/regrowth"
	"github.com/ebb-project/ebb/operation"
)

// GroupInput names the group of a step.
type GroupInput struct {
	Step
	Group cloud.GroupID `json:"group"`
}

// Stock is what a group has before it is asked for more.
type Stock struct {
	Desired int `json:"desired"`
	Max     int `json:"max"`
	// Present are the machines that make up its size.
	Present []cloud.MachineRef `json:"present,omitempty"`
	Parked  []cloud.MachineRef `json:"parked,omitempty"`
	Failed  int                `json:"failed,omitempty"`
}

// TakeStock reads a group.
func (a *Activities) TakeStock(ctx context.Context, in GroupInput) (Stock, error) {
	group, err := a.Clouds.Describe(ctx, in.Group)
	return Stock{Desired: group.Desired, Max: group.Max, Present: arrivals(group, nil), Parked: group.In(cloud.Parked), Failed: len(group.In(cloud.Failed))}, err
}

// IDs are those of the present machines.
func (s Stock) IDs() (ids []string) {
	for _, machine := range s.Present {
		ids = append(ids, machine.ID)
	}
	return ids
}

// arrivals are the machines that make up a group's size, less those that were there before.
func arrivals(group cloud.Group, before []string) (machines []cloud.MachineRef) {
	for _, machine := range group.CountedMachines() {
		if machine.State != cloud.Failed && !slices.Contains(before, machine.ID) {
			machines = append(machines, machine.MachineRef)
		}
	}
	return machines
}

// Order asks a group for more machines.
type Order struct {
	GroupInput
	// Before are the machines that it had, and Count how many more it is to have.
	Before []string `json:"before,omitempty"`
	Count  int      `json:"count"`
	// Resume are the parked machines among those.
	Resume []cloud.MachineRef `json:"resume,omitempty"`
	// Since is the time from which the cloud's failures count, and Until the time at which to give up.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Delivery is what the cloud made of an Order.
type Delivery struct {
	Machines []cloud.MachineRef `json:"machines,omitempty"`
	// Short says why there are fewer than were asked for.
	Short string `json:"short,omitempty"`
}

// OrderMachines starts the parked machines, raises the count for the rest, and waits until the cloud has
// supplied them all or shows that it cannot.
func (a *Activities) OrderMachines(ctx context.Context, in Order) (delivery Delivery, err error) {
	provider, err := a.Clouds.For(in.Group)
	if err != nil {
		return delivery, err
	}
	shortage, err := a.place(ctx, provider, in)
	if err != nil {
		return delivery, err
	}
	err = cloud.Await(ctx, func(ctx context.Context) (bool, error) {
		group, err := provider.Describe(ctx, in.Group)
		if err != nil {
			return false, err
		}
		delivery.Machines = arrivals(group, in.Before)
		switch {
		case len(delivery.Machines) >= in.Count:
		case shortage != nil:
			delivery.Short = shortage.Message
		case time.Now().After(in.Until):
			delivery.Short = "the cloud gave no more machines, and no reason, within --provision-timeout"
		default:
			tell(ctx, operation.Progress{Note: fmt.Sprintf("waiting for %s to supply %d machines", group.Name, in.Count)})
			shortage, err = provider.Shortage(ctx, in.Group, in.Since)
			return false, err
		}
		return true, nil
	})
	return delivery, err
}

func (a *Activities) place(ctx context.Context, provider cloud.Provider, in Order) (*cloud.Shortage, error) {
	if err := a.guard(ctx, in.Step); err != nil {
		return nil, err
	}
	// Growth that ebb itself asked for is no regrowth.
	if err := a.Cluster.Remember(ctx, func(memory *kube.Memory) { memory.Group(in.Group).Consolidated = regrowth.Record{} }); err != nil {
		return nil, err
	}
	if len(in.Resume) > 0 {
		if err := a.resume(ctx, provider, in); err != nil {
			return nil, err
		}
	}
	return provider.Grow(ctx, in.Group, in.size())
}

func (o Order) size() int { return len(o.Before) + o.Count }

func (a *Activities) resume(ctx context.Context, provider cloud.Provider, in Order) error {
	nodes, err := a.Cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	group, err := provider.Describe(ctx, in.Group)
	if err != nil {
		return err
	}
	// Nodes that someone else's parking left go first, so that each machine registers afresh and uncordoned.
	byKey := a.Clouds.ByKey(nodes)
	var ghosts []Leaver
	var machines []cloud.MachineRef
	for _, ref := range in.Resume {
		machine, exists := group.Member(ref)
		// On a repeat, a fresh machine may already have been asked for in a parked one's place.
		if !exists || (machine.State == cloud.Parked && group.Desired >= in.size()) {
			continue
		}
		machines = append(machines, ref)
		if machine.State == cloud.Parked && byKey[machine.Key] != nil {
			ghosts = append(ghosts, leaverOf(ref, byKey[machine.Key]))
		}
	}
	if err := a.buryParked(ctx, in.Holder, in.Group, ghosts); err != nil {
		return err
	}
	// The shortage is no matter yet: a machine that cannot start stays parked, and a fresh one is asked for.
	_, err = provider.Start(ctx, in.Group, machines)
	return err
}
