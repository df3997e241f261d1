// Package move empties cordoned nodes without taking a workload below its floor or above its ceiling.
// All its state is in the cluster, so a run may stop at any instant and another carries on.
package move

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/internal/workload"
	"github.com/ebb-project/ebb/operation"
)

// Job is a set of nodes to empty.
type Job struct {
	Holder mark.Holder `json:"holder"`
	// Nodes are already cordoned and stamped by Holder.
	Nodes []Target `json:"nodes"`
	// Parallel is how many nodes are emptied at once.
	Parallel int                    `json:"parallel"`
	Allow    operation.Consents     `json:"allow,omitempty"`
	Drain    operation.DrainOptions `json:"drain,omitzero"`
	// Linger is how long a finished node waits for others, so that they go on together.
	Linger time.Duration `json:"linger"`
}

// Target is one Node object.
type Target struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// Verdict is how a node left the mover's hands.
type Verdict string

// The verdicts.
const (
	// Emptied means that its pods have exited, their replacements are available and their volumes have detached.
	Emptied Verdict = "emptied"
	// Silent means that the node is not Ready and all its pods are evicted, but cannot be seen to exit.
	Silent Verdict = "silent"
	// Vetoed means that someone uncordoned it, or took ebb's mark off.
	Vetoed Verdict = "vetoed"
	// Vanished means that the Node is gone, or is another object by the same name.
	Vanished Verdict = "vanished"
	// Occupied is Verify's word for a node on which a pod has landed.
	Occupied Verdict = "occupied"
	// Owing is its word for an empty node that still has a moved pod's volume, or whose workloads are short of pods again.
	Owing Verdict = "owing"
)

// Outcome is the end of one node's move.
type Outcome struct {
	Node    string  `json:"node"`
	Verdict Verdict `json:"verdict"`
	// Moved are the pods that left, as NAMESPACE/NAME.
	Moved []string `json:"moved,omitempty"`
	// Owed are the replacements still to be awaited, for a Silent or Vanished node.
	Owed []Baseline `json:"owed,omitempty"`
}

// Hooks connect a run to its caller.
type Hooks struct {
	// Guard is called before each write, and its error ends the run. It is cheap.
	Guard func(context.Context) error
	// Progress gets the nodes being emptied whenever their figures or waits change. It does not block.
	Progress func([]operation.Node)
	// Moved is told of each pod evicted, detached or given back, for Kubernetes Events. It does not block.
	Moved func(PodEvent)
}

func (h Hooks) orSilent() Hooks {
	if h.Guard == nil {
		h.Guard = func(context.Context) error { return nil }
	}
	if h.Progress == nil {
		h.Progress = func([]operation.Node) {}
	}
	if h.Moved == nil {
		h.Moved = func(PodEvent) {}
	}
	return h
}

// Baseline is how many available pods a workload had before a node's pods moved.
type Baseline struct {
	Workload  workload.Ref `json:"workload"`
	Available int          `json:"available"`
	// NoRoom is the consent to leave its replacements Pending.
	NoRoom bool `json:"noRoom,omitempty"`
}

// Action is one thing that is done to a pod. It serves as the reason of a Kubernetes Event.
type Action string

// The actions.
const (
	Evicted  Action = "Evicted"
	Deleted  Action = "Deleted"
	Detached Action = "Detached"
	Returned Action = "Returned"
)

// PodEvent is an action that was carried out.
type PodEvent struct {
	Pod    *corev1.Pod
	Action Action
}

// Message describes the event to someone who is looking at the pod.
func (e PodEvent) Message() string {
	return map[Action]string{
		Evicted:  "Evicted from ",
		Deleted:  "Deleted, with consent to overrule its budget, from ",
		Detached: "Detached from its ReplicaSet, so that its replacement starts before it leaves ",
		Returned: "Given back to its ReplicaSet, and left running on ",
	}[e.Action] + e.Pod.Spec.NodeName
}
