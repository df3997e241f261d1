package move

import (
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/snapshot"
	"github.com/ebb-project/ebb/internal/workload"
)

// fewNodes is the most nodes that are read one by one. For more, one listing of the cluster is cheaper.
const fewNodes = 32

// found turns "not found" into nil.
func found[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// reread is a Lookup in which one workload's controller has just been read.
type reread struct {
	workload.Lookup
	ref         workload.Ref
	deployment  *appsv1.Deployment
	replicaSet  *appsv1.ReplicaSet
	statefulSet *appsv1.StatefulSet
}

func (r reread) Deployment(namespace, name string) *appsv1.Deployment {
	if r.is(workload.Deployment, namespace, name) {
		return r.deployment
	}
	return r.Lookup.Deployment(namespace, name)
}

func (r reread) ReplicaSet(namespace, name string) *appsv1.ReplicaSet {
	if r.is(workload.ReplicaSet, namespace, name) {
		return r.replicaSet
	}
	return r.Lookup.ReplicaSet(namespace, name)
}

func (r reread) StatefulSet(namespace, name string) *appsv1.StatefulSet {
	if r.is(workload.StatefulSet, namespace, name) {
		return r.statefulSet
	}
	return r.Lookup.StatefulSet(namespace, name)
}

func (r reread) is(kind workload.Kind, namespace, name string) bool {
	return r.ref.Kind == kind && r.ref.Namespace == namespace && r.ref.Name == name
}

func readController(ctx context.Context, cluster *kube.Cluster, in workload.Lookup, ref workload.Ref) (r reread, err error) {
	r = reread{Lookup: in, ref: ref}
	switch apps := cluster.Client.AppsV1(); ref.Kind {
	case workload.Deployment:
		r.deployment, err = found(apps.Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}))
	case workload.ReplicaSet:
		r.replicaSet, err = found(apps.ReplicaSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}))
	case workload.StatefulSet:
		r.statefulSet, err = found(apps.StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}))
	}
	return r, err
}

// readPods reads a workload's pods. One with no floor to keep needs no count, and known will do.
func readPods(ctx context.Context, cluster *kube.Cluster, in workload.Lookup, ref workload.Ref, known []*corev1.Pod) ([]*corev1.Pod, error) {
	w := workload.Describe(in, ref, known)
	if !ref.Replicated() || w.Gone {
		return slices.Clone(known), nil
	}
	var options metav1.ListOptions
	if w.Selector != nil {
		options.LabelSelector = metav1.FormatLabelSelector(w.Selector)
	}
	pods, err := cluster.Pods(ctx, ref.Namespace, options)
	return membersOf(in, ref, pods), err
}

// readSets indexes a namespace's ReplicaSets, which is enough to tell the workload of each of its pods.
func readSets(ctx context.Context, cluster *kube.Cluster, namespace string) (*workload.Index, error) {
	sets, err := cluster.ReplicaSets(ctx, namespace)
	return workload.NewIndex(&snapshot.Cluster{ReplicaSets: sets}), err
}

// site is a node and the pods bound to it. node is nil if there is none of that name.
type site struct {
	node *corev1.Node
	pods []*corev1.Pod
}

// readSites reads the pods before the nodes, so that a node found cordoned was not uncordoned while its pods were read.
func readSites(ctx context.Context, cluster *kube.Cluster, names []string, pageSize int64) (map[string]site, error) {
	if len(names) > fewNodes {
		return readAllSites(ctx, cluster, pageSize)
	}
	var mu sync.Mutex
	sites := map[string]site{}
	err := kube.Each(names, func(name string) error {
		pods, err := cluster.PodsOn(ctx, name, pageSize)
		if err != nil {
			return err
		}
		node, err := found(cluster.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))
		mu.Lock()
		defer mu.Unlock()
		sites[name] = site{node, pods}
		return err
	})
	return sites, err
}

func readAllSites(ctx context.Context, cluster *kube.Cluster, pageSize int64) (map[string]site, error) {
	pods, err := cluster.Pods(ctx, metav1.NamespaceAll, metav1.ListOptions{Limit: pageSize})
	if err != nil {
		return nil, err
	}
	nodes, err := cluster.Nodes(ctx)
	sites := map[string]site{}
	for _, pod := range pods {
		sites[pod.Spec.NodeName] = site{pods: append(sites[pod.Spec.NodeName].pods, pod)}
	}
	for _, node := range nodes {
		sites[node.Name] = site{node, sites[node.Name].pods}
	}
	return sites, err
}
