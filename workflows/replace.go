package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// replace adds what the maximum has room for, removes the nodes, and then adds the rest.
func (r *run) replace(ctx workflow.Context) error {
	batches := r.byGroup(r.nodes)
	added, staying := make([]int, len(batches)), make([][]string, len(batches))
	for i, batch := range batches {
		group := r.plan.Groups[batch[0].group]
		if group.Mode == operation.Delete && group.Max-len(batch) < group.Min {
			// The count can go neither up nor down, so the cloud replaces the machines in place.
			stock, err := r.takeStock(ctx, batch[0].group)
			if err != nil {
				return err
			}
			r.keepSize[batch[0].group], staying[i] = stock.Desired, stock.IDs()
			continue
		}
		added[i] = min(len(batch), max(group.Max-group.Size, 0))
		missing, err := r.fill(ctx, []*source{{group: batch[0].group, share: added[i]}})
		if err != nil {
			return err
		}
		if missing > 0 {
			return &ending{State: operation.Failed, Message: fmt.Sprintf("%s could not supply the replacements, so no node was removed", group.Name)}
		}
	}
	if err := r.shrink(ctx); err != nil {
		return err
	}
	for i, batch := range batches {
		rest := &source{group: batch[0].group, share: max(len(where(batch, (*node).gone))-added[i], 0)}
		if r.keepSize[rest.group] > 0 {
			rest.standing = &activities.Order{Count: rest.share, Before: slices.DeleteFunc(staying[i], func(id string) bool {
				return slices.ContainsFunc(batch, func(n *node) bool { return n.Machine == id && n.gone() })
			})}
		}
		missing, err := r.fill(ctx, []*source{rest})
		if err != nil {
			return err
		}
		if missing > 0 {
			r.shortfall = fmt.Sprintf("%s is short by %d, as it could not supply every replacement", r.plan.Groups[rest.group].Name, missing)
		}
	}
	return nil
}
