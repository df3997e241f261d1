// Package regrowth keeps consolidation from fighting whatever adds machines back.
package regrowth

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/cloud"
)

const (
	// soon is how long after a removal a new machine counts as an answer to it.
	soon         = time.Hour
	firstBackOff = time.Hour
	maxBackOff   = 7 * 24 * time.Hour
)

// Record is what is remembered of a group's last consolidation.
type Record struct {
	// Known are the machines that the group had, less those removed.
	Known []string `json:"known,omitempty"`
	// Began is when the consolidation began.
	Began time.Time `json:"began,omitzero"`
	// Removed is when a machine last went; zero if none did.
	Removed time.Time `json:"removed,omitzero"`
	// Strikes counts the consolidations in a row, before this one, that were answered by regrowth.
	Strikes int `json:"strikes,omitempty"`
}

// Observation is a group as it is now.
type Observation struct {
	Group cloud.Group
	Nodes map[cloud.MachineKey]*corev1.Node
	Now   time.Time
}

// arrived allows for a resumed machine, whose Node is younger than it is.
func (o Observation) arrived(machine cloud.Machine) time.Time {
	if node := o.Nodes[machine.Key]; node != nil && node.CreationTimestamp.After(machine.Launched) {
		return node.CreationTimestamp.Time
	}
	return machine.Launched
}

// LastGrew is when the group's newest machine arrived.
func (o Observation) LastGrew() (last time.Time) {
	for _, machine := range o.Group.CountedMachines() {
		if at := o.arrived(machine); at.After(last) {
			last = at
		}
	}
	return last
}

// Newcomers are the group's machines that the record does not know.
func (r Record) Newcomers(group cloud.Group) []cloud.Machine {
	return slices.DeleteFunc(group.CountedMachines(), func(m cloud.Machine) bool { return slices.Contains(r.Known, m.ID) })
}

// Begin is the record for a consolidation that starts now.
func (r Record) Begin(o Observation) Record {
	next := Record{Began: o.Now}
	if regrown, ok := r.Regrown(o); ok {
		next.Strikes = regrown.Strikes
	} else if r.Removed.IsZero() {
		next.Strikes = r.Strikes
	}
	for _, machine := range o.Group.CountedMachines() {
		next.Known = append(next.Known, machine.ID)
	}
	return next
}

// Without is the record after a machine's removal.
func (r Record) Without(machine string, now time.Time) Record {
	r.Known, r.Removed = slices.DeleteFunc(slices.Clone(r.Known), func(id string) bool { return id == machine }), now
	return r
}

// Regrowth is a group's answer to a removal.
type Regrowth struct {
	Machines []cloud.Machine
	Strikes  int
	// Until is when consolidation may try again.
	Until time.Time
}

// Regrown reports whether machines arrived soon after the last removal.
func (r Record) Regrown(o Observation) (Regrowth, bool) {
	late := func(m cloud.Machine) bool { return o.arrived(m).After(r.Removed.Add(soon)) }
	machines := slices.DeleteFunc(r.Newcomers(o.Group), late)
	if r.Removed.IsZero() || len(machines) == 0 {
		return Regrowth{}, false
	}
	backOff := firstBackOff
	for range r.Strikes {
		backOff = min(2*backOff, maxBackOff)
	}
	return Regrowth{Machines: machines, Strikes: r.Strikes + 1, Until: r.Removed.Add(backOff)}, true
}

// Evidence is what the cloud and the cluster have to say about new machines.
type Evidence struct {
	Launches []cloud.Launch
	ScaleUps []*corev1.Event
	Pods     []*corev1.Pod
}

// Cause names what added the machines, and on what evidence.
func (g Regrowth) Cause(o Observation, since time.Time, evidence Evidence) string {
	var countChanged string
	for _, launch := range evidence.Launches {
		switch launch.Cause {
		case cloud.ZoneRebalance:
			return fmt.Sprintf("zone rebalancing (the cloud says: %s)", launch.Evidence)
		case cloud.HealthReplacement:
			return fmt.Sprintf("a health replacement (the cloud says: %s)", launch.Evidence)
		case cloud.CountChanged:
			countChanged = fmt.Sprintf(" (the cloud says: %s)", launch.Evidence)
		}
	}
	const autoscaler = "an autoscaler answering Pending pods"
	for _, event := range evidence.ScaleUps {
		if !event.LastTimestamp.Time.Before(since.Truncate(time.Second)) && names(event.Message, o.Group.Name) {
			return fmt.Sprintf("%s (%s/%s: %s)", autoscaler, event.InvolvedObject.Namespace, event.InvolvedObject.Name, event.Message)
		}
	}
	for _, machine := range g.Machines {
		if pod := waitedFor(o.Nodes[machine.Key], machine, evidence.Pods); pod != nil {
			return fmt.Sprintf("%s (%s/%s waited for %s)", autoscaler, pod.Namespace, pod.Name, pod.Spec.NodeName)
		}
	}
	return "an outside change of the count" + countChanged
}

// scaleUp is one of the "{GROUP 1->2 (max: 9)}" in Cluster Autoscaler's message, where GROUP may end a path.
var scaleUp = regexp.MustCompile(`[{/]([^{}/]+) \d+->\d+ `)

// names reports whether a scale-up's message names a group.
func names(message, group string) bool {
	return slices.ContainsFunc(scaleUp.FindAllStringSubmatch(message, -1), func(match []string) bool { return match[1] == group })
}

// waitedFor finds a pod that runs on a machine younger than itself, and so was Pending when the machine was asked for.
func waitedFor(node *corev1.Node, machine cloud.Machine, pods []*corev1.Pod) *corev1.Pod {
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		daemon := owner != nil && owner.Kind == "DaemonSet"
		if node != nil && pod.Spec.NodeName == node.Name && !daemon && pod.CreationTimestamp.Time.Before(machine.Launched) {
			return pod
		}
	}
	return nil
}
