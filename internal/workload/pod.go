package workload

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/operation"
)

// Marks of other tools that ebb honours.
const (
	SafeToEvict      = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeLocalVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	DoNotDisrupt     = "karpenter.sh/do-not-disrupt"
)

// Stays reports whether a pod is never moved: a DaemonSet's, a mirror pod or a finished one.
func Stays(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || Finished(pod) || owner != nil && owner.Kind == "DaemonSet"
}

// Finished reports whether a pod's containers have exited for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Live reports whether a pod counts toward its workload: it is neither finished nor terminating.
func Live(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }

// Ready reports whether a pod is live and serving.
func Ready(pod *corev1.Pod) bool {
	_, ready := readySince(pod)
	return ready
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	for i := range pod.Status.Conditions {
		if condition := &pod.Status.Conditions[i]; condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time, condition.Status == corev1.ConditionTrue && Live(pod)
		}
	}
	return time.Time{}, false
}

// Detached reports whether ebb has taken a pod from its ReplicaSet.
func Detached(pod *corev1.Pod) bool { return pod.Annotations[mark.TemplateHash] != "" }

// Protection returns the do-not-disrupt mark in force on a pod, as KEY=VALUE, or "".
// expires is set for a mark that lapses by itself.
func Protection(pod *corev1.Pod, now time.Time) (protection string, expires bool) {
	if pod.Annotations[SafeToEvict] == "false" {
		return SafeToEvict + "=false", false
	}
	value := pod.Annotations[DoNotDisrupt]
	switch value {
	case "":
		return "", false
	case "true":
		return DoNotDisrupt + "=true", false
	}
	if period, err := time.ParseDuration(value); err == nil && (pod.Status.StartTime == nil || now.Before(pod.Status.StartTime.Add(period))) {
		return DoNotDisrupt + "=" + value, true
	}
	return "", false
}

// Unmanaged reports whether evicting a pod loses it for good, and its owner has not said that this is safe.
func Unmanaged(ref Ref, pod *corev1.Pod) bool {
	return ref.Kind == None && !Detached(pod) && pod.Annotations[SafeToEvict] != "true"
}

// LocalData names a pod's emptyDir volumes on disk that are not marked safe to lose.
// Those of a bare pod or a StatefulSet's template block a move; the rest deserve a warning.
func LocalData(in Lookup, ref Ref, pod *corev1.Pod) (blocking, other []string) {
	if pod.Annotations[SafeToEvict] == "true" {
		return nil, nil
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if volume.EmptyDir == nil || volume.EmptyDir.Medium != corev1.StorageMediumDefault || lists(pod.Annotations[safeLocalVolumes], volume.Name) {
			continue
		}
		if ref.Kind == None && !Detached(pod) || inTemplate(in, ref, volume.Name) {
			blocking = append(blocking, volume.Name)
		} else {
			other = append(other, volume.Name)
		}
	}
	return blocking, other
}

func inTemplate(in Lookup, ref Ref, volume string) bool {
	if ref.Kind != StatefulSet {
		return false
	}
	set := in.StatefulSet(ref.Namespace, ref.Name)
	return set != nil && slices.ContainsFunc(set.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
}

func lists(commaSeparated, item string) bool {
	return slices.ContainsFunc(strings.Split(commaSeparated, ","), func(s string) bool { return strings.TrimSpace(s) == item })
}

// Claims names the PersistentVolumeClaims that a pod mounts, ephemeral ones included.
func Claims(pod *corev1.Pod) []string {
	var claims []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return claims
}

// Allowed reports whether a blocker is lifted for a pod: by a consent that names it, its workload or,
// for a budget blocker, one of its budgets; or for downtime by its own annotation.
func Allowed(in Lookup, consents operation.Consents, kind operation.BlockerKind, ref Ref, pod *corev1.Pod) bool {
	if kind == operation.BlockDowntime && lists(pod.Annotations[mark.Allow], string(kind)) {
		return true
	}
	if len(consents) == 0 {
		return false
	}
	names := []string{pod.Name, ref.Name}
	if kind == operation.BlockBudget {
		for _, budget := range Budgets(in, pod) {
			names = append(names, budget.Name)
		}
	}
	return consents.Allows(kind, pod.Namespace, names...)
}
