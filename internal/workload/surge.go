package workload

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/mark"
)

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	optedOut  = "it is annotated " + mark.Surge + `: "false"`
)

func optsOut(object metav1.Object) bool { return object.GetAnnotations()[mark.Surge] == "false" }

// NoSurge says why a pod's replacement cannot be started while it runs, or "" if it can. Room and quota are not considered.
func (w Workload) NoSurge(in Lookup, pod *corev1.Pod) string {
	switch {
	case w.noSurge != "":
		return w.noSurge
	case optsOut(pod):
		return optedOut
	case pod.Labels[hashLabel] == "" && !Detached(pod):
		return "the pod has no " + hashLabel + " label"
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; exclusive(in, pod.Namespace, volume) {
			return fmt.Sprintf("its volume %s is ReadWriteOnce", volume.Name)
		}
	}
	if object := needsHash(in, pod); object != "" {
		return object + " selects on " + hashLabel
	}
	return ""
}

// exclusive reports whether two nodes cannot mount a volume at once. A claim that cannot be found is assumed to be so.
func exclusive(in Lookup, namespace string, volume *corev1.Volume) bool {
	if volume.PersistentVolumeClaim == nil {
		return volume.AWSElasticBlockStore != nil || volume.AzureDisk != nil || volume.GCEPersistentDisk != nil
	}
	claim := in.Claim(namespace, volume.PersistentVolumeClaim.ClaimName)
	return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
}

// needsHash names an object that would treat the pod differently once it was detached.
func needsHash(in Lookup, pod *corev1.Pod) string {
	differs := func(selector *metav1.LabelSelector) bool {
		if !mentionsHash(selector) {
			return false
		}
		detached := maps.Clone(pod.Labels)
		delete(detached, hashLabel)
		return Selects(selector, pod.Labels) != Selects(selector, detached)
	}
	for _, budget := range Budgets(in, pod) {
		if differs(budget.Spec.Selector) {
			return "budget " + budget.Name
		}
	}
	for _, service := range in.HashServices() {
		if service.Namespace == pod.Namespace && differs(&metav1.LabelSelector{MatchLabels: service.Spec.Selector}) {
			return "Service " + service.Name
		}
	}
	for _, policy := range in.HashPolicies() {
		if slices.ContainsFunc(peersOf(policy), func(peer networkingv1.NetworkPolicyPeer) bool {
			return (peer.NamespaceSelector != nil || policy.Namespace == pod.Namespace) && differs(peer.PodSelector)
		}) {
			return "network policy " + policy.Namespace + "/" + policy.Name
		}
	}
	return ""
}

// ServiceUsesHash reports whether a Service belongs in Lookup.HashServices.
func ServiceUsesHash(service *corev1.Service) bool { return service.Spec.Selector[hashLabel] != "" }

// PolicyUsesHash reports whether a network policy belongs in Lookup.HashPolicies.
func PolicyUsesHash(policy *networkingv1.NetworkPolicy) bool {
	return slices.ContainsFunc(peersOf(policy), func(peer networkingv1.NetworkPolicyPeer) bool { return mentionsHash(peer.PodSelector) })
}

// peersOf lists every set of pods that a policy speaks of, starting with those that it applies to.
func peersOf(policy *networkingv1.NetworkPolicy) []networkingv1.NetworkPolicyPeer {
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &policy.Spec.PodSelector}}
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return peers
}

func mentionsHash(selector *metav1.LabelSelector) bool {
	return selector != nil && (selector.MatchLabels[hashLabel] != "" ||
		slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == hashLabel }))
}
