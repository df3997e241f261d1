package activities

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// Leaver is an approved node, or a machine with no Node, on its way out.
type Leaver struct {
	move.Target
	Machine cloud.MachineRef `json:"machine"`
	// Unreachable is consent to go on though its pods cannot be seen to exit.
	Unreachable bool `json:"unreachable,omitempty"`
}

// Batch is some leavers of one group. In a drain there is no group.
type Batch struct {
	Step
	Group   cloud.GroupID          `json:"group,omitempty"`
	Leavers []Leaver               `json:"leavers"`
	Drain   operation.DrainOptions `json:"drain,omitzero"`
	// Consolidating refuses the batch if the group has grown.
	Consolidating bool `json:"consolidating,omitempty"`
}

func leaverOf(machine cloud.MachineRef, node *corev1.Node) Leaver {
	leaver := Leaver{Machine: machine}
	if node != nil {
		leaver.Target = move.Target{Name: node.Name, UID: string(node.UID)}
	}
	return leaver
}

func machinesOf(leavers []Leaver) (machines []cloud.MachineRef) {
	for _, leaver := range leavers {
		machines = append(machines, leaver.Machine)
	}
	return machines
}

// up reports whether the leaver's machine may be running pods, and nothing has begun to turn it off.
func (l Leaver) up(group cloud.Group) bool {
	machine, _ := group.Member(l.Machine)
	return group.ID == "" || machine.State == cloud.Running || machine.State == cloud.Starting
}

// eachNode leaves out the machines that have no Node.
func eachNode(leavers []Leaver, do func(Leaver) error) error {
	return kube.Each(leavers, func(leaver Leaver) error {
		if leaver.Name == "" {
			return nil
		}
		return do(leaver)
	})
}
