package scenario

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
)

// describe tells the reader of a failure how things stood. It leaves out what it cannot read.
func (s *Script) describe() string {
	const most = 40
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var out strings.Builder
	nodes, _ := s.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: most})
	for _, node := range nodes.Items {
		fmt.Fprintf(&out, "node %s ready=%t cordoned=%t\n", node.Name, sandbox.NodeReady(&node), node.Spec.Unschedulable)
	}
	pods, _ := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: most})
	for _, pod := range pods.Items {
		fmt.Fprintf(&out, "pod %s/%s on %q %s ready=%t terminating=%t detached=%t\n",
			pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Status.Phase, kubelet.IsReady(&pod), pod.DeletionTimestamp != nil, sandbox.Detached(&pod))
	}
	for _, cloud := range []*fleet.Cloud{s.AWS, s.Azure} {
		for _, group := range cloud.Groups() {
			fmt.Fprintf(&out, "group %s desired=%d running=%d parked=%d\n", group.Name, group.Desired, group.Count(fleet.Running), group.Parked())
		}
		for _, call := range cloud.Faults.Calls() {
			if call.Writes() {
				fmt.Fprintf(&out, "call %s %s status=%d %s %.200s\n", call.At.Format("15:04:05.000"), call.Action, call.Status, call.Fault, call.Detail)
			}
		}
	}
	for name, j := range s.jobs {
		fmt.Fprintf(&out, "--- job %s\n%s%s", name, j.stdout.String(), j.stderr.String())
	}
	return out.String()
}
