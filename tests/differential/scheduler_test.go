package differential

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

const namespace = metav1.NamespaceDefault

// cluster asks the real scheduler, by moving pods by hand. It shares no code with ebb.
type cluster struct {
	*sandbox.Sandbox
	t         *testing.T
	workloads map[string]sandbox.Workload
}

// settle waits until every workload has all its pods, each Ready or refused by the scheduler, and returns both sorts.
func (c cluster) settle() (running, refused []corev1.Pod) {
	c.t.Helper()
	wanted := 0
	for _, w := range c.workloads {
		wanted += w.Replicas
	}
	require.NoError(c.t, tools.Until(c.t.Context(), func() error {
		running, refused = nil, nil
		pods, err := c.Client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: appsv1.DefaultDeploymentUniqueLabelKey})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			switch {
			case kubelet.IsReady(&pod) && pod.DeletionTimestamp == nil:
				running = append(running, pod)
			case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }):
				refused = append(refused, pod)
			default:
				return fmt.Errorf("%s has no verdict yet", pod.Name)
			}
		}
		if len(pods.Items) != wanted {
			return errors.New("pods have yet to come or go")
		}
		return nil
	}))
	return running, refused
}

// insist recreates refused pods until that places no more, which spares waiting out the scheduler's back-off.
func (c cluster) insist() (running, refused []corev1.Pod) {
	running, refused = c.settle()
	for before := -1; len(refused) > 0 && len(refused) != before; running, refused = c.settle() {
		before = len(refused)
		for _, pod := range refused {
			c.delete(pod)
		}
	}
	return running, refused
}

// prune deletes the workloads that do not fit, so that a question starts with no pod Pending.
func (c cluster) prune() []corev1.Pod {
	for {
		running, refused := c.insist()
		if len(refused) == 0 {
			return running
		}
		name := refused[0].Labels["app"]
		delete(c.workloads, name)
		require.NoError(c.t, c.Client.AppsV1().Deployments(namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
	}
}

func (c cluster) delete(pod corev1.Pod) {
	require.NoError(c.t, c.Client.CoreV1().Pods(namespace).Delete(c.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
}

func (c cluster) cordon(nodes []string, cordoned bool) {
	ctx := c.t.Context()
	for _, name := range nodes {
		_, err := c.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned), metav1.PatchOptions{})
		require.NoError(c.t, err)
		// A spread that honours taints sees the cordon only once the node controller has added its taint.
		require.NoError(c.t, tools.Until(ctx, func() error {
			node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }) != cordoned {
				return fmt.Errorf("the taint of %s lags", name)
			}
			return err
		}))
	}
}

// move replaces one pod, the replacement first unless its strategy is Recreate, and returns how many pods are then refused.
func (c cluster) move(pod corev1.Pod) int {
	if !c.workloads[pod.Labels["app"]].Recreate {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, appsv1.DefaultDeploymentUniqueLabelKey)
		_, err := c.Client.CoreV1().Pods(namespace).Patch(c.t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(c.t, err)
		c.settle()
	}
	c.delete(pod)
	_, refused := c.insist()
	return len(refused)
}
