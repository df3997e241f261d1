package kube

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSettingsAreOnlyWhatPeopleGave(t *testing.T) {
	peoples := map[string]string{"team": "a", "ebb": "b", "notkubernetes.io/x": "c", "node-role.kubernetes.io/ingress": ""}
	dedicated := corev1.Taint{Key: "dedicated", Value: "search", Effect: corev1.TaintEffectNoSchedule}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(peoples)}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{dedicated}}}
	for _, key := range []string{
		corev1.LabelHostname, corev1.LabelNodeExcludeBalancers, corev1.TaintNodeUnschedulable, "eks.amazonaws.com/nodegroup",
		"kubernetes.azure.com/agentpool", "agentpool", "ToBeDeletedByClusterAutoscaler", "node.cilium.io/agent-not-ready", "ebb/operation",
	} {
		node.Labels[key] = "managed"
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	assert.Equal(t, NodeSettings{Labels: peoples, Taints: []corev1.Taint{dedicated}}, SettingsOf(node))
}
