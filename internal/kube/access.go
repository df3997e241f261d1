package kube

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PrioritiesName is Cluster Autoscaler's priority expander ConfigMap.
const PrioritiesName = "cluster-autoscaler-priority-expander"

type permission = authorizationv1.ResourceAttributes

// Permissions lists everything that ebb does in a cluster. A test holds the Helm chart's roles to it.
func Permissions(stateNamespace string) (all []authorizationv1.ResourceAttributes) {
	need := func(verbs, group, resources string, scope permission) {
		for resource := range strings.FieldsSeq(resources) {
			for verb := range strings.FieldsSeq(verbs) {
				scope.Verb, scope.Group = verb, group
				scope.Resource, scope.Subresource, _ = strings.Cut(resource, "/")
				all = append(all, scope)
			}
		}
	}
	everywhere, state := permission{}, permission{Namespace: stateNamespace}
	need("get list watch patch delete", "", "nodes", everywhere)
	need("list watch patch delete", "", "pods", everywhere)
	need("create", "", "pods/eviction", everywhere)
	need("create list", "", "events", everywhere)
	need("get", "", "namespaces", permission{Name: metav1.NamespaceSystem})
	need("list", "", "namespaces persistentvolumes resourcequotas", everywhere)
	need("list watch", "", "services persistentvolumeclaims", everywhere)
	need("get list watch", "apps", "deployments replicasets statefulsets", everywhere)
	need("list watch", "policy", "poddisruptionbudgets", everywhere)
	need("list watch", "networking.k8s.io", "networkpolicies", everywhere)
	need("list", "storage.k8s.io", "csinodes", everywhere)
	need("list watch", "storage.k8s.io", "volumeattachments", everywhere)
	need("list", "", "configmaps", permission{Name: PrioritiesName})
	need("get list watch create update delete", "coordination.k8s.io", "leases", state)
	need("create", "", "configmaps", state)
	need("get update", "", "configmaps", permission{Namespace: stateNamespace, Name: MemoryName})
	return all
}

// Denied asks the API server about each permission that ebb needs, and describes those that are missing.
func (c *Cluster) Denied(ctx context.Context) (denied []string, total int, err error) {
	var mu sync.Mutex
	needed := Permissions(c.StateNamespace)
	err = Each(needed, func(p permission) error {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p}}
		review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil || review.Status.Allowed {
			return err
		}
		description := p.Verb + " " + path.Join(p.Resource, p.Subresource, p.Name)
		if p.Namespace != "" {
			description += " in " + p.Namespace
		}
		mu.Lock()
		defer mu.Unlock()
		denied = append(denied, description)
		return nil
	})
	slices.Sort(denied)
	return denied, len(needed), err
}
