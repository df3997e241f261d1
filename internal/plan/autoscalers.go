package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/snapshot"
)

// Autoscalers names the node autoscalers that run in the cluster, as in "Karpenter (kube-system/karpenter)".
// One that a cloud runs outside the cluster is not seen.
func Autoscalers(cluster *snapshot.Cluster) []string {
	var found []string
	for _, deployment := range cluster.Deployments {
		if product := autoscalerIn(&deployment.Spec.Template); product != "" && deployment.Status.Replicas > 0 {
			found = append(found, fmt.Sprintf("%s (%s/%s)", product, deployment.Namespace, deployment.Name))
		}
	}
	slices.Sort(found)
	return found
}

// autoscalerIn goes by the names that the projects' charts and images use.
func autoscalerIn(template *corev1.PodTemplateSpec) string {
	names := []string{template.Labels["app.kubernetes.io/name"], template.Labels["app"], template.Labels["k8s-app"]}
	for i := range template.Spec.Containers {
		directory, file := path.Split(template.Spec.Containers[i].Image)
		image, _, _ := strings.Cut(strings.ReplaceAll(file, "@", ":"), ":")
		if image == "controller" {
			image = path.Base(directory)
		}
		names = append(names, image)
	}
	for _, name := range names {
		switch {
		case strings.HasSuffix(name, "cluster-autoscaler"):
			return "Cluster Autoscaler"
		case name == "karpenter":
			return "Karpenter"
		}
	}
	return ""
}
