package activities

import (
	"context"
	"time"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/operation"
)

// bury deletes the Nodes of machines that are off, having first remembered what a parked one will need back.
func (a *Activities) bury(ctx context.Context, in Removal, leavers []Leaver) error {
	settings := map[string]kube.NodeSettings{}
	if in.Mode == operation.Deallocate {
		nodes, err := a.Cluster.Nodes(ctx)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			settings[string(node.UID)] = kube.SettingsOf(node)
		}
	}
	err := a.Cluster.Remember(ctx, func(memory *kube.Memory) {
		if in.Group == "" {
			return
		}
		remembered := memory.Group(in.Group)
		for _, leaver := range leavers {
			if kept, ok := settings[leaver.UID]; ok {
				remembered.Parked[kube.ParkedKey(leaver.Machine)] = kept
			} else if in.Mode == operation.Delete {
				delete(remembered.Parked, kube.ParkedKey(leaver.Machine))
			}
			if in.Consolidating {
				remembered.Consolidated = remembered.Consolidated.Without(leaver.Machine.ID, time.Now())
			}
		}
	})
	if err != nil {
		return err
	}
	return eachNode(leavers, func(leaver Leaver) error {
		return a.Cluster.DeleteNode(ctx, leaver.Name, leaver.UID, kube.Event{
			Holder: in.Holder, Reason: "Removed", Message: "Deleted the Node, as the cloud says that its machine is off or gone",
		})
	})
}

// buryParked is bury for machines that are found off.
func (a *Activities) buryParked(ctx context.Context, holder mark.Holder, group cloud.GroupID, leavers []Leaver) error {
	if len(leavers) == 0 {
		return nil
	}
	return a.bury(ctx, Removal{Batch: Batch{Step: Step{Holder: holder}, Group: group}, Mode: operation.Deallocate}, leavers)
}
