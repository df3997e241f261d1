package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/operation"
)

// order returns how many machines the cloud supplied. They are awaited in the background.
func (r *run) order(ctx workflow.Context, s *source, want int) (int, error) {
	began, group := workflow.Now(ctx), r.plan.Groups[s.group]
	order, err := r.prepareOrder(ctx, s, want)
	if s.standing = nil; err != nil || order.Count == 0 {
		s.dry = true
		return 0, err
	}
	r.note(ctx, fmt.Sprintf("asking %s for %d more (%d parked, %d new)", group.Name, order.Count, len(order.Resume), order.Count-len(order.Resume)))
	r.unsettled[s.group] = true
	var delivery activities.Delivery
	err = r.act(ctx, func(ctx workflow.Context) (err error) {
		delivery, err = call(ctx, working, fmt.Sprintf("Ask %s for %d more", group.Name, order.Count), steps.OrderMachines, order)
		return err
	})
	if s.dry = delivery.Short != ""; err == nil && s.dry {
		r.note(ctx, fmt.Sprintf("%s supplied %d of %d, and the rest is withdrawn: %s", group.Name, len(delivery.Machines), order.Count, delivery.Short))
		delivery.Machines, err = r.withdrawOrder(ctx, s, order)
	}
	if err != nil {
		return 0, err
	}
	r.unsettled[s.group] = false
	delivery.Machines = delivery.Machines[:min(len(delivery.Machines), order.Count)]
	r.spawn(ctx, func(ctx workflow.Context) error {
		ready, err := r.receive(ctx, s, order, delivery, began)
		if failed := len(delivery.Machines) - ready; failed > 0 {
			s.failed, s.letdowns = s.failed+failed, s.letdowns+1
		}
		return err
	})
	return len(delivery.Machines), nil
}

func (r *run) prepareOrder(ctx workflow.Context, s *source, want int) (order activities.Order, err error) {
	stock, err := r.takeStock(ctx, s.group)
	// Duds otherwise stay until the end, because an AKS pool would answer the order by starting a parked one again.
	if err == nil && len(s.duds) > 0 && stock.Max-len(stock.Present) < want {
		if err = r.retireDuds(ctx, s); err == nil {
			stock, err = r.takeStock(ctx, s.group)
		}
	}
	if err != nil {
		return order, err
	}
	now := workflow.Now(ctx)
	order = activities.Order{
		GroupInput: r.groupInput(s.group), Before: stock.IDs(), Count: max(min(want, stock.Max-len(stock.Present)), 0),
		Since: now, Until: now.Add(r.provisionTimeout()),
	}
	if s.standing != nil {
		order.Before, order.Count = s.standing.Before, s.standing.Count
		return order, nil
	}
	if s.letdowns == 0 && !r.request.Replace {
		order.Resume = stock.Parked[:min(order.Count, len(stock.Parked))]
	}
	unmet := stock.Desired - len(stock.Present)
	if unmet > order.Count || stock.Failed > 0 || (unmet > 0 && len(order.Resume) > 0) {
		return order, r.withdraw(ctx, s.group)
	}
	if unmet > 0 {
		// The request already stands, so the cloud's earlier answers to it count.
		order.Since = now.Add(-activities.ShortageMemory)
	}
	return order, nil
}

// withdrawOrder takes stock afterwards, so that a launch that landed at the last moment is not ordered again elsewhere.
func (r *run) withdrawOrder(ctx workflow.Context, s *source, order activities.Order) ([]cloud.MachineRef, error) {
	if err := r.withdraw(ctx, s.group); err != nil {
		return nil, err
	}
	stock, err := r.takeStock(ctx, s.group)
	return slices.DeleteFunc(stock.Present, func(m cloud.MachineRef) bool { return slices.Contains(order.Before, m.ID) }), err
}

// receive waits for a delivery to become Ready nodes, and journals what came of the order.
func (r *run) receive(ctx workflow.Context, s *source, order activities.Order, delivery activities.Delivery, began time.Time) (ready int, err error) {
	group := r.plan.Groups[s.group]
	var arrivals []activities.Arrival
	if len(delivery.Machines) > 0 {
		input := activities.JoinInput{GroupInput: order.GroupInput, Machines: delivery.Machines, Until: workflow.Now(ctx).Add(r.provisionTimeout())}
		if arrivals, err = call(ctx, working, "Wait for the new nodes of "+group.Name, steps.AwaitNodes, input); err != nil {
			return 0, err
		}
	}
	entry := operation.Entry{Type: operation.EntrySupplied, Supply: &operation.Supply{Pool: group.Pool, Group: group.Name, Asked: order.Count, Reason: delivery.Short}}
	for _, arrival := range arrivals {
		wasParked := slices.Contains(order.Resume, arrival.Machine)
		n := operation.Node{Name: arrival.Name, Machine: arrival.Machine.ID, State: operation.NodeNeverJoined}
		switch {
		case arrival.Ready && wasParked:
			n.State, ready = operation.NodeResumed, ready+1
		case arrival.Ready:
			n.State, ready = operation.NodeLaunched, ready+1
		case arrival.Lost:
			n.Note, r.unsettled[s.group] = "the cloud took it back before it was Ready", true
		default:
			n.Note, s.duds = fmt.Sprintf("not Ready within --provision-timeout %s", r.provisionTimeout()), append(s.duds, dud{arrival.Leaver, wasParked})
		}
		entry.Supply.Reason = cmp.Or(entry.Supply.Reason, n.Note)
		entry.Nodes = append(entry.Nodes, n)
	}
	// When not one fresh machine joins, the next pool is a better hope than the same one again.
	if ready == 0 && len(arrivals) > len(order.Resume) && s.group < len(r.plan.Groups)-1 {
		s.dry = true
	}
	entry.Supply.Ready, entry.Supply.Seconds = ready, workflow.Now(ctx).Sub(began).Round(time.Millisecond).Seconds()
	r.record(ctx, entry)
	return ready, nil
}

func (r *run) provisionTimeout() time.Duration {
	return cmp.Or(r.request.ProvisionTimeout, operation.DefaultProvisionTimeout)
}
