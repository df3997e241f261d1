package azure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebb-project/ebb/internal/cloud"
)

// request is a call of Delete or Park, waiting for its turn or having it.
type request struct {
	park     bool
	machines []cloud.MachineRef
}

// Delete implements cloud.Provider.
func (p *Provider) Delete(ctx context.Context, id cloud.GroupID, machines []cloud.MachineRef) error {
	return p.takeOut(ctx, id, &request{machines: machines})
}

// Park implements cloud.Provider.
func (p *Provider) Park(ctx context.Context, id cloud.GroupID, machines []cloud.MachineRef) error {
	return p.takeOut(ctx, id, &request{park: true, machines: machines})
}

// Replace implements cloud.Provider. If Azure has no room for the new machines, Shortage says so.
func (p *Provider) Replace(ctx context.Context, id cloud.GroupID, machines []cloud.MachineRef, size int) error {
	if err := p.Delete(ctx, id, machines); err != nil || len(machines) == 0 {
		return err
	}
	_, err := p.Grow(ctx, id, size)
	return err
}

func (p *Provider) takeOut(ctx context.Context, id cloud.GroupID, r *request) error {
	if len(r.machines) == 0 {
		return nil
	}
	s, err := p.open(id)
	if err != nil {
		return err
	}
	defer s.enqueue(r)()
	return s.converge(ctx, func(c *change, v view) (bool, error) {
		left := r.outstanding(v)
		if len(left) == 0 {
			return c.settleCount(ctx, v)
		}
		if err := r.check(v); err != nil {
			return false, err
		}
		batch := slices.DeleteFunc(s.widen(r, v).outstanding(v), func(m vm) bool {
			return m.State == cloud.Deleting || r.park && m.State == cloud.HalfParked
		})
		if !r.park {
			return false, c.deleteVMs(ctx, v, batch)
		}
		return false, c.send(ctx, v, c.removals, len(batch), func(ctx context.Context) (*operation, error) {
			return started(c.sets.BeginDeallocate(ctx, c.resourceGroup, c.name, &armcompute.VirtualMachineScaleSetsClientBeginDeallocateOptions{
				VMInstanceIDs: &armcompute.VirtualMachineScaleSetVMInstanceIDs{InstanceIDs: instanceIDs(batch)},
			}))
		})
	})
}

// deleteVMs may leave an AKS machine only deallocated, following the pool's mode. The next round finds it again.
func (c *change) deleteVMs(ctx context.Context, v view, vms []vm) error {
	return c.send(ctx, v, c.removals, len(vms), func(ctx context.Context) (*operation, error) {
		if v.pool != nil {
			return c.deleteMachines(ctx, v.pool, vms)
		}
		ids := armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: instanceIDs(vms)}
		return started(c.sets.BeginDeleteInstances(ctx, c.resourceGroup, c.name, ids, nil))
	})
}

// outstanding returns the VMs that are not yet as the request wants them.
func (r *request) outstanding(v view) []vm {
	return slices.DeleteFunc(v.pick(r.machines), func(m vm) bool { return r.park && m.State == cloud.Parked })
}

func (r *request) check(v view) error {
	drop := 0
	for _, m := range r.outstanding(v) {
		if reason := cmp.Or(v.CannotPark, m.CannotPark); r.park && reason != "" && m.State.Counted() {
			return fmt.Errorf("%w: %s cannot be parked: %s; delete it instead", cloud.ErrRejected, m.ID, reason)
		}
		byNameAlone := func(ref cloud.MachineRef) bool { return ref.UID == "" && strings.EqualFold(ref.ID, m.ID) }
		if !r.park && m.UID != "" && !v.flexible && slices.ContainsFunc(r.machines, byNameAlone) {
			return fmt.Errorf("%w: %s was named without its vmId, and Azure gives a deleted VM's name to the next", cloud.ErrRejected, m.ID)
		}
		if m.State.Counted() {
			drop++
		}
	}
	return v.CheckChange(drop)
}

// enqueue lets the call that has the turn act for this one too, until dequeue.
func (s *scaleSet) enqueue(r *request) (dequeue func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued[r] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.queued, r)
	}
}

// widen adds the waiting requests of the same kind, as far as the whole stays acceptable.
func (s *scaleSet) widen(r *request, v view) *request {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := r
	for other := range s.queued {
		if other == r || other.park != r.park {
			continue
		}
		if wider := (&request{r.park, slices.Concat(all.machines, other.machines)}); wider.check(v) == nil {
			all = wider
		}
	}
	return all
}
