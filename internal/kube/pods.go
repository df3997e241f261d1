package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods reads the pods that options select, in one namespace or, with none, in all.
func (c *Cluster) Pods(ctx context.Context, namespace string, options metav1.ListOptions) (pods []*corev1.Pod, err error) {
	err = list(ctx, c.Client.CoreV1().Pods(namespace).List, options, &pods)
	return pods, err
}
