package kube

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/mark"
)

const eventTimeout = 2 * time.Second

// Event is what an operation did to an object.
type Event struct {
	Holder  mark.Holder
	Reason  string
	Message string
}

func (c *Cluster) nodeEvent(ctx context.Context, node *corev1.Node, event Event) {
	c.emit(ctx, "Node", node, event)
}

// PodEvent records an Event on a pod.
func (c *Cluster) PodEvent(ctx context.Context, pod *corev1.Pod, event Event) {
	c.emit(ctx, "Pod", pod, event)
}

// emit only logs a failure: Events are a courtesy, and the history is the record.
func (c *Cluster) emit(ctx context.Context, kind string, object metav1.Object, event Event) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eventTimeout)
	defer cancel()
	now := metav1.Now()
	_, err := c.Client.CoreV1().Events(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "ebb-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		},
		Reason:         event.Reason,
		Message:        fmt.Sprintf("%s (ebb operation %s)", event.Message, event.Holder.Operation),
		Type:           corev1.EventTypeNormal,
		Source:         corev1.EventSource{Component: mark.Ebb},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}, metav1.CreateOptions{})
	if err != nil {
		slog.WarnContext(ctx, "could not record an event", "object", object.GetName(), "error", err)
	}
}
