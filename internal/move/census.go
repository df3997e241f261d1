package move

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/workload"
)

// census counts a workload's live pods.
type census struct {
	// replicas is what the workload asks for, and wanted what its ReplicaSets ask for, which a rollout can make more.
	replicas, wanted int
	// owned are the pods that its controller counts, and detached the rest.
	owned, ownedAvailable, detached int
	// available is the number that the floor applies to.
	available int
	// stranded replacements cannot be scheduled, and refused ones could not be created.
	stranded, refused int
	// shortage is the cluster's own account of either; quota is set when it is a quota's doing.
	shortage string
	quota    bool
	// laggard is a pod that is not available yet.
	laggard *corev1.Pod
}

// tally is what takeCensus needs to know besides the pods.
type tally struct {
	now time.Time
	// going reports whether a pod's eviction has been accepted. A webhook may delete it only later.
	going func(*corev1.Pod) bool
	// ours reports whether a detached pod is this run's to settle. Anyone else's may go at any moment.
	ours func(*corev1.Pod) bool
}

func takeCensus(w workload.Workload, sets []*appsv1.ReplicaSet, pods []*corev1.Pod, t tally) census {
	c := census{replicas: w.Replicas}
	stopping := 0
	for _, pod := range pods {
		switch {
		case workload.Finished(pod):
		case pod.DeletionTimestamp != nil:
			stopping++
		case workload.Detached(pod):
			c.detached++
			if !t.going(pod) && t.ours(pod) && w.Available(pod, t.now) {
				c.available++
			}
		case !t.going(pod):
			c.countOwned(w, pod, t.now)
		}
	}
	failure := ""
	for _, set := range sets {
		c.wanted += replicasOf(set)
		for _, condition := range set.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue && replicasOf(set) > 0 {
				failure = condition.Message
			}
		}
	}
	c.wanted = max(c.wanted, c.replicas)
	if !w.Replicated() || w.Gone {
		return c
	}
	// The controller is about to delete its surplus, unscheduled pods first.
	c.available += min(c.ownedAvailable, c.wanted)
	c.stranded = max(c.stranded-max(c.owned-c.wanted, 0), 0)
	missing := max(c.wanted-c.owned, 0)
	switch {
	case failure != "" && missing > 0:
		c.refused, c.quota = missing, strings.Contains(failure, "exceeded quota")
		// The message starts with the name of the pod that was tried, which changes at every try.
		_, cause, forbidden := strings.Cut(failure, "is forbidden: ")
		c.shortage = failure
		if forbidden {
			c.shortage = cause
		}
	case w.Kind == workload.StatefulSet && c.stranded > 0:
		// An ordered StatefulSet makes no pod behind one that is Pending.
		c.stranded += max(missing-stopping, 0)
	}
	return c
}

func (c *census) countOwned(w workload.Workload, pod *corev1.Pod, now time.Time) {
	c.owned++
	if w.Available(pod, now) {
		c.ownedAvailable++
		return
	}
	if c.laggard == nil || pod.CreationTimestamp.Before(&c.laggard.CreationTimestamp) {
		c.laggard = pod
	}
	if reason := unschedulable(pod); reason != "" {
		c.stranded, c.shortage = c.stranded+1, reason
	}
}

// unschedulable gives the scheduler's reason for finding a pod no node, or "".
func unschedulable(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		// A pod with an ephemeral volume is turned away until its claim has been made.
		if condition.Reason == corev1.PodReasonUnschedulable && !strings.Contains(condition.Message, "ephemeral volume controller") {
			reason, _, _ := strings.Cut(condition.Message, ". ")
			return strings.TrimSuffix("no node has room: "+reason, ": ")
		}
	}
	return ""
}

func replicasOf(set *appsv1.ReplicaSet) int {
	if set.Spec.Replicas == nil {
		return 1
	}
	return int(*set.Spec.Replicas)
}

// restored reports whether available pods are as many as before, or as the workload now wants.
func (c census) restored(available, baseline int, noRoom bool) bool {
	if noRoom {
		available += c.stranded
	}
	return available >= min(baseline, c.replicas)
}

// coming reports whether a replacement that can be expected to start is on its way.
func (c census) coming(baseline int) bool { return !c.restored(c.ownedAvailable, baseline, true) }
