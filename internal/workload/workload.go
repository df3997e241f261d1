// Package workload holds the rules for moving pods that the planner and the mover share. It imports no client.
package workload

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kind is the sort of controller that replaces a workload's pods.
type Kind string

// The kinds of workload.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	ReplicaSet  Kind = "ReplicaSet"
	// Job is any controller of pods that run to completion.
	Job Kind = "Job"
	// Other is any other controller, such as an operator's own kind.
	Other Kind = "controller"
	// None is a pod that nothing would recreate.
	None Kind = "pod"
)

// Ref identifies a workload.
type Ref struct {
	Kind      Kind      `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// Replicated reports whether the workload keeps a number of pods, and so has a floor of its own.
func (r Ref) Replicated() bool { return r.Kind != Job && r.Kind != None }

// RefOf finds the workload that a pod belongs to.
func RefOf(in Lookup, pod *corev1.Pod) Ref {
	ref := func(kind Kind, name string, uid types.UID) Ref { return Ref{kind, pod.Namespace, name, uid} }
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil && Detached(pod) {
		for _, candidate := range pod.OwnerReferences {
			if is(&candidate, Deployment) {
				return ref(Deployment, candidate.Name, candidate.UID)
			}
		}
	}
	if set := ReplicaSetOf(in, pod); set != nil {
		if parent := metav1.GetControllerOfNoCopy(set); parent != nil && is(parent, Deployment) {
			return ref(Deployment, parent.Name, parent.UID)
		}
		return ref(ReplicaSet, set.Name, set.UID)
	}
	switch {
	case owner == nil:
		return ref(None, pod.Name, pod.UID)
	case is(owner, ReplicaSet), is(owner, StatefulSet):
		return ref(Kind(owner.Kind), owner.Name, owner.UID)
	case owner.Kind == string(Job), pod.Spec.RestartPolicy == corev1.RestartPolicyNever, pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure:
		return ref(Job, owner.Name, owner.UID)
	}
	return ref(Other, owner.Name, owner.UID)
}

func is(owner *metav1.OwnerReference, kind Kind) bool {
	return owner.Kind == string(kind) && strings.HasPrefix(owner.APIVersion, appsv1.GroupName+"/")
}

// ReplicaSetOf finds the ReplicaSet that controls a pod, that it was detached from, or that is about to readopt it.
func ReplicaSetOf(in Lookup, pod *corev1.Pod) *appsv1.ReplicaSet {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if !is(owner, ReplicaSet) {
			return nil
		}
		if set := in.ReplicaSet(pod.Namespace, owner.Name); set != nil && set.UID == owner.UID {
			return set
		}
		return nil
	}
	if set := in.ReplicaSet(pod.Namespace, strings.TrimSuffix(pod.GenerateName, "-")); set != nil && (Detached(pod) || Selects(set.Spec.Selector, pod.Labels)) {
		return set
	}
	return nil
}

// Workload is what a controller wants of its pods.
type Workload struct {
	Ref
	// Replicas is zero for a Job, a bare pod and a controller that is Gone.
	Replicas int
	MinReady time.Duration
	// Selector matches its pods, detached ones too. It is nil where ebb does not know the controller.
	Selector *metav1.LabelSelector
	// Rolling is set while a rollout is in progress.
	Rolling bool
	// Gone is set when the controller has been deleted.
	Gone bool

	maxSurge, maxUnavailable int
	noSurge                  string
}

// Describe reads a workload's settings. pods are all of its pods: an unknown controller is taken to want as many as it has.
func Describe(in Lookup, ref Ref, pods []*corev1.Pod) Workload {
	w := Workload{Ref: ref, noSurge: "only a Deployment can run an extra pod"}
	switch ref.Kind {
	case Deployment:
		if d := in.Deployment(ref.Namespace, ref.Name); d != nil && w.adopt(d, d.Spec.Replicas, d.Spec.MinReadySeconds, d.Spec.Selector) {
			w.readRollout(d)
			return w
		}
	case StatefulSet:
		if s := in.StatefulSet(ref.Namespace, ref.Name); s != nil && w.adopt(s, s.Spec.Replicas, s.Spec.MinReadySeconds, s.Spec.Selector) {
			w.Rolling, w.noSurge = updating(s, w.Replicas), "a StatefulSet never runs two copies of a pod"
			return w
		}
	case ReplicaSet:
		if s := in.ReplicaSet(ref.Namespace, ref.Name); s != nil && w.adopt(s, s.Spec.Replicas, s.Spec.MinReadySeconds, s.Spec.Selector) {
			return w
		}
	case Other:
		for _, pod := range pods {
			if !Finished(pod) {
				w.Replicas++
			}
		}
		return w
	default:
		return w
	}
	w.Gone = true
	return w
}

func (w *Workload) adopt(controller metav1.Object, replicas *int32, minReady int32, selector *metav1.LabelSelector) bool {
	if controller.GetUID() != w.UID || controller.GetDeletionTimestamp() != nil {
		return false
	}
	w.Replicas, w.MinReady, w.Selector = 1, time.Duration(minReady)*time.Second, selector
	if replicas != nil {
		w.Replicas = int(*replicas)
	}
	return true
}

func (w *Workload) readRollout(d *appsv1.Deployment) {
	// A rollout that is paused, or has run out of time, is going nowhere.
	stopped := d.Spec.Paused
	for _, condition := range d.Status.Conditions {
		stopped = stopped || condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse
	}
	w.Rolling = d.Status.ObservedGeneration < d.Generation || !stopped && d.Status.UpdatedReplicas < d.Status.Replicas

	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		w.noSurge = "its strategy is Recreate"
		return
	}
	var rollout appsv1.RollingUpdateDeployment
	if d.Spec.Strategy.RollingUpdate != nil {
		rollout = *d.Spec.Strategy.RollingUpdate
	}
	byDefault := intstr.FromString("25%")
	w.maxSurge = scaled(intstr.ValueOrDefault(rollout.MaxSurge, byDefault), w.Replicas, true)
	w.maxUnavailable = scaled(intstr.ValueOrDefault(rollout.MaxUnavailable, byDefault), w.Replicas, false)
	switch {
	case optsOut(d):
		w.noSurge = optedOut
	case w.maxSurge == 0:
		w.noSurge = "its maxSurge is 0"
	default:
		w.noSurge = ""
	}
}

func updating(s *appsv1.StatefulSet, replicas int) bool {
	if s.Status.ObservedGeneration < s.Generation {
		return true
	}
	strategy := s.Spec.UpdateStrategy
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil {
		replicas -= int(*strategy.RollingUpdate.Partition)
	}
	return strategy.Type != appsv1.OnDeleteStatefulSetStrategyType &&
		s.Status.CurrentRevision != s.Status.UpdateRevision && int(s.Status.UpdatedReplicas) < replicas
}

func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp) // The API server admits no malformed value.
	return n
}

// Floor is the fewest available pods that a move may leave, budgets aside.
func (w Workload) Floor(surging bool) int {
	down := 1
	if surging {
		down = w.maxUnavailable
	}
	return min(max(w.Replicas-down, 1), w.Replicas)
}

// Ceiling is the most pods that a move may make.
func (w Workload) Ceiling() int { return w.Replicas + w.maxSurge }

// Available reports whether one of its pods has been Ready for minReadySeconds.
func (w Workload) Available(pod *corev1.Pod, now time.Time) bool {
	since, ready := readySince(pod)
	return ready && (w.MinReady == 0 || !now.Before(since.Add(w.MinReady)))
}
