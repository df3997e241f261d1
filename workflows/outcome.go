package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/operation"
)

// outcome is the ending of a pipeline that nothing stopped.
func (r *run) outcome() *ending {
	kept := where(r.nodes, func(n *node) bool { return n.State == operation.NodeKept })
	switch {
	case len(kept) > 0:
		return &ending{State: operation.Failed, Message: "kept " + list(kept)}
	case r.shortfall != "":
		return &ending{State: operation.Failed, Message: r.shortfall}
	}
	return &ending{State: operation.Succeeded}
}

// achieved says what the run has changed for good; it is empty when that is nothing.
func (r *run) achieved() string {
	var parts []string
	for _, state := range []operation.NodeState{
		operation.NodeDrained, operation.NodeDeleted, operation.NodeDeallocated, operation.NodeResumed, operation.NodeLaunched,
	} {
		if n := len(slices.DeleteFunc(slices.Clone(r.result.Nodes), func(n operation.Node) bool { return n.State != state })); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if n := len(slices.DeleteFunc(slices.Clone(r.result.Findings), func(f operation.Finding) bool { return !f.Repaired })); n > 0 {
		parts = append(parts, fmt.Sprintf("%d repaired", n))
	}
	return strings.Join(parts, ", ")
}

func (r *run) end(ctx workflow.Context) (operation.Result, error) {
	entry := operation.Entry{
		Type: operation.EntryEnded, State: r.ending.State, Message: r.ending.Message, By: r.ending.By,
		Invalid: r.ending.Invalid, Blockers: r.ending.Blockers, Leftovers: r.leftovers,
	}
	achieved := r.achieved()
	if achieved != "" {
		entry.Message = strings.TrimSuffix(achieved+"; "+entry.Message, "; ")
	}
	if (entry.State == operation.Failed && achieved != "") || (entry.State == operation.Succeeded && len(r.leftovers) > 0) {
		entry.State = operation.Partial
	}
	r.record(ctx, entry)
	if entry.State != operation.Succeeded {
		return r.result, temporal.NewNonRetryableApplicationError(entry.Message, string(entry.State), nil, r.result)
	}
	return r.result, nil
}
