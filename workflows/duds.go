package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/operation"
)

// dud is a machine that was supplied and never became Ready.
type dud struct {
	activities.Leaver
	wasParked bool
}

// retireDuds parks again what was parked and deletes what this run launched. One that has a Node may hold pods, and stays.
func (r *run) retireDuds(ctx workflow.Context, s *source) error {
	for _, mode := range []operation.Mode{operation.Deallocate, operation.Delete} {
		removal := activities.Removal{Batch: activities.Batch{Step: r.step, Group: r.groupInput(s.group).Group}, Mode: mode}
		for _, d := range s.duds {
			if d.Name == "" && d.wasParked == (mode == operation.Deallocate) {
				removal.Leavers = append(removal.Leavers, d.Leaver)
			}
		}
		if len(removal.Leavers) == 0 {
			continue
		}
		var removed activities.Removed
		err := r.act(ctx, func(ctx workflow.Context) (err error) {
			removed, err = call(ctx, working, fmt.Sprintf("Remove the machines that never joined (%s)", mode), steps.RemoveMachines, removal)
			removal.Repeat = true
			return err
		})
		if err != nil {
			return err
		}
		entry := operation.Entry{Type: operation.EntryNodes}
		for i, leaver := range removal.Leavers {
			note := fmt.Sprintf("not Ready within --provision-timeout, so %sd", mode)
			if removed.Objections[i] != "" {
				note = "joined only after --provision-timeout, and is kept"
			}
			entry.Nodes = append(entry.Nodes, operation.Node{Machine: leaver.Machine.ID, State: operation.NodeNeverJoined, Note: note})
		}
		r.record(ctx, entry)
	}
	s.duds = nil
	return nil
}
