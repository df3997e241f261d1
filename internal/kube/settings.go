package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/mark"
)

// NodeSettings are the labels and taints that people gave a Node. They would be lost with it.
type NodeSettings struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

var (
	// managedDomains own the keys under them and under their subdomains.
	managedDomains = []string{
		"kubernetes.io", "k8s.io", "amazonaws.com", "k8s.aws", "aws.com", "eksctl.io", "azure.com",
		"karpenter.sh", "aws-node-termination-handler", "medik8s.io", mark.Ebb,
	}
	// peoplesDomains are Kubernetes' own, but set aside for people to use.
	peoplesDomains = []string{"node-role.kubernetes.io", "node-restriction.kubernetes.io"}
	managedKeys    = []string{
		"agentpool", "storageprofile", "storagetier", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
		// Start-up taints: a node agent removes them once, so one that was put back would stay.
		"node.cilium.io/agent-not-ready", "cni.istio.io/not-ready",
	}
)

func managed(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(owner string) bool { return qualified && (domain == owner || strings.HasSuffix(domain, "."+owner)) }
	return slices.Contains(managedKeys, key) || (slices.ContainsFunc(managedDomains, under) && !slices.ContainsFunc(peoplesDomains, under))
}

// SettingsOf leaves out whatever Kubernetes, a cloud, an autoscaler or ebb manages.
func SettingsOf(node *corev1.Node) NodeSettings {
	settings := NodeSettings{Labels: map[string]string{}}
	for key, value := range node.Labels {
		if !managed(key) {
			settings.Labels[key] = value
		}
	}
	for _, taint := range node.Spec.Taints {
		if !managed(taint.Key) {
			settings.Taints = append(settings.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return settings
}

// Restore gives a resumed machine's new Node the settings of its old one.
func (c *Cluster) Restore(ctx context.Context, holder mark.Holder, name string, settings NodeSettings) error {
	return c.editNode(ctx, name, Event{holder, "Restored", "Given back the labels and taints that it had before parking"}, func(node *corev1.Node) error {
		for key, value := range settings.Labels {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
		for _, taint := range settings.Taints {
			if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
				node.Spec.Taints[i].Value = taint.Value
			} else {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
		return nil
	})
}
