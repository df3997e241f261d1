package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// node is an approved node on its way through the pipeline.
type node struct {
	operation.Node
	leaver activities.Leaver
	group  int
	// moving is set while the node is the mover's, and queued while it waits for its turn at the cloud.
	moving, queued bool
	// left are the pods that the journal has already recorded as moved, and fresh those that it has not.
	left, fresh []string
	// owed are the replacements that can come only once the Node has been deleted.
	owed []move.Baseline
}

func newNode(chosen operation.NodePlan, allow operation.Consents) *node {
	return &node{
		Node:  operation.Node{Name: chosen.Name, Machine: chosen.Machine, State: operation.NodePlanned, Pods: chosen.Pods},
		group: chosen.Group,
		leaver: activities.Leaver{
			Target:      move.Target{Name: chosen.Name, UID: chosen.UID},
			Machine:     cloud.MachineRef{ID: chosen.Machine, UID: chosen.MachineUID},
			Unreachable: allow.Allows(operation.BlockUnreachable, chosen.Name),
		},
	}
}

func (n *node) gone() bool {
	return n.State == operation.NodeDeleted || n.State == operation.NodeDeallocated || n.State == operation.NodeDrained
}

func (n *node) unfinished() bool { return !n.gone() && n.State != operation.NodeKept }

func (n *node) noteMoved(pods []string) {
	for _, pod := range pods {
		if !slices.Contains(n.left, pod) {
			n.left, n.fresh = append(n.left, pod), append(n.fresh, pod)
		}
	}
	n.Moved, n.Pods = len(n.left), max(n.Pods, len(n.left))
}

func where(nodes []*node, keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !keep(n) })
}

func (r *run) named(name string) *node {
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.Name == name })]
}

// byGroup splits nodes by their cloud group. In a drain all have the same, non-existent one.
func (r *run) byGroup(nodes []*node) (batches [][]*node) {
	for group := range max(len(r.plan.Groups), 1) {
		if batch := where(nodes, func(n *node) bool { return n.group == group }); len(batch) > 0 {
			batches = append(batches, batch)
		}
	}
	return batches
}

// targets leaves out machines that have no Node.
func targets(nodes []*node) (all []move.Target) {
	for _, n := range nodes {
		if n.Name != "" {
			all = append(all, n.leaver.Target)
		}
	}
	return all
}

func (r *run) batch(nodes []*node) activities.Batch {
	batch := activities.Batch{Step: r.step, Drain: r.request.Drain, Consolidating: r.request.Kind == operation.Consolidate}
	if r.request.Kind != operation.Drain {
		batch.Group = cloud.GroupID(r.plan.Groups[nodes[0].group].ID)
	}
	for _, n := range nodes {
		batch.Leavers = append(batch.Leavers, n.leaver)
	}
	return batch
}

// advance moves nodes to a state, and journals that with the pods that have newly left them.
func (r *run) advance(ctx workflow.Context, nodes []*node, state operation.NodeState) {
	if len(nodes) == 0 {
		return
	}
	entry := operation.Entry{Type: operation.EntryNodes}
	for _, n := range nodes {
		n.State = state
		entry.Nodes = append(entry.Nodes, n.Node)
		if len(n.fresh) > 0 {
			entry.Moves, n.fresh = append(entry.Moves, operation.Move{Node: n.Name, Pods: n.fresh}), nil
		}
	}
	r.record(ctx, entry)
}

// list names a few nodes, for a step's summary.
func list(nodes []*node) string {
	if len(nodes) > 2 {
		return fmt.Sprintf("%d nodes", len(nodes))
	}
	var names []string
	for _, n := range nodes {
		names = append(names, n.Label())
	}
	return strings.Join(names, " and ")
}
