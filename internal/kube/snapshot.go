package kube

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/ebb-project/ebb/internal/snapshot"
)

// Snapshot reads everything that a plan depends on, whole or not at all. A pageSize of zero is client-go's default.
func (c *Cluster) Snapshot(ctx context.Context, pageSize int64) (*snapshot.Cluster, error) {
	s := &snapshot.Cluster{Taken: time.Now()}
	core, apps, all := c.Client.CoreV1(), c.Client.AppsV1(), metav1.ListOptions{Limit: pageSize}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return list(ctx, core.Nodes().List, all, &s.Nodes) })
	group.Go(func() error { return list(ctx, core.Pods("").List, all, &s.Pods) })
	group.Go(func() error { return list(ctx, core.Namespaces().List, all, &s.Namespaces) })
	group.Go(func() error { return list(ctx, core.Services("").List, all, &s.Services) })
	group.Go(func() error { return list(ctx, core.PersistentVolumes().List, all, &s.Volumes) })
	group.Go(func() error { return list(ctx, core.PersistentVolumeClaims("").List, all, &s.Claims) })
	group.Go(func() error { return list(ctx, core.ResourceQuotas("").List, all, &s.Quotas) })
	group.Go(func() error { return list(ctx, apps.Deployments("").List, all, &s.Deployments) })
	group.Go(func() error { return list(ctx, apps.ReplicaSets("").List, all, &s.ReplicaSets) })
	group.Go(func() error { return list(ctx, apps.StatefulSets("").List, all, &s.StatefulSets) })
	group.Go(func() error { return list(ctx, c.Client.PolicyV1().PodDisruptionBudgets("").List, all, &s.Budgets) })
	group.Go(func() error {
		return list(ctx, c.Client.NetworkingV1().NetworkPolicies("").List, all, &s.NetworkPolicies)
	})
	group.Go(func() error { return list(ctx, c.Client.StorageV1().CSINodes().List, all, &s.CSINodes) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s, nil
}

// Nodes reads every Node.
func (c *Cluster) Nodes(ctx context.Context) (nodes []*corev1.Node, err error) {
	err = list(ctx, c.Client.CoreV1().Nodes().List, metav1.ListOptions{}, &nodes)
	return nodes, err
}

func list[T metav1.Object, L runtime.Object](ctx context.Context, page func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions, into *[]T) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, options)
	})
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		item := object.(T)
		// Managed fields are a large part of each object, and nothing here reads them.
		item.SetManagedFields(nil)
		*into = append(*into, item)
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the cluster: %w", err)
	}
	return nil
}

// ScaleUps reads the Events in which Cluster Autoscaler says that a pod made it add nodes.
func (c *Cluster) ScaleUps(ctx context.Context) (events []*corev1.Event, err error) {
	err = list(ctx, c.Client.CoreV1().Events("").List, metav1.ListOptions{FieldSelector: "reason=TriggeredScaleUp"}, &events)
	return events, err
}
