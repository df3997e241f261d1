package move

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/snapshot"
	"github.com/ebb-project/ebb/internal/workload"
)

// debtor is an empty node, as it has just been read: what left it, and the pods that stay.
type debtor struct {
	record
	staying []*corev1.Pod
}

// shortWorkloads reads the debtors' workloads afresh, and finds the baselines that are not met.
func shortWorkloads(ctx context.Context, cluster *kube.Cluster, debtors map[string]debtor) (map[Baseline]bool, error) {
	owed, err := dueNow(ctx, cluster, debtors)
	if err != nil {
		return nil, err
	}
	var sets []*appsv1.ReplicaSet
	read := map[string]bool{}
	for ref := range owed {
		if !read[ref.Namespace] {
			more, err := cluster.ReplicaSets(ctx, ref.Namespace)
			if err != nil {
				return nil, err
			}
			sets, read[ref.Namespace] = append(sets, more...), true
		}
	}
	index := workload.NewIndex(&snapshot.Cluster{ReplicaSets: sets})
	var mu sync.Mutex
	short := map[Baseline]bool{}
	return short, kube.Each(slices.Collect(maps.Keys(owed)), func(ref workload.Ref) error {
		in, err := readController(ctx, cluster, index, ref)
		if err != nil {
			return err
		}
		pods, err := readPods(ctx, cluster, in, ref, nil)
		own := slices.DeleteFunc(slices.Clone(sets), func(set *appsv1.ReplicaSet) bool {
			return set.UID != ref.UID && !slices.Contains(ownerUIDs(set), string(ref.UID))
		})
		s := observe(in, own, pods, brief{Baseline: Baseline{Workload: ref}}, time.Now())
		mu.Lock()
		defer mu.Unlock()
		for _, b := range owed[ref] {
			short[b] = !s.restored(s.available, b.Available, b.NoRoom)
		}
		return err
	})
}

// dueNow leaves out the workloads that are being moved off other nodes too. They dip with each of those moves,
// and a node that waited for that would be held up by any that is stuck.
func dueNow(ctx context.Context, cluster *kube.Cluster, debtors map[string]debtor) (map[workload.Ref][]Baseline, error) {
	owed := map[workload.Ref][]Baseline{}
	for _, d := range debtors {
		for _, b := range d.Owed {
			owed[b.Workload] = append(owed[b.Workload], b)
		}
	}
	if len(owed) == 0 {
		return nil, nil
	}
	nodes, err := cluster.Nodes(ctx)
	for _, node := range nodes {
		if _, judged := debtors[node.Name]; !judged {
			r, _ := recordOf(node) // Whoever holds that node reports an unreadable record.
			for _, b := range r.Owed {
				delete(owed, b.Workload)
			}
		}
	}
	return owed, err
}

// stillAttached reads afresh which debtors have a moved pod's volume attached.
func stillAttached(ctx context.Context, cluster *kube.Cluster, debtors map[string]debtor) (map[string]bool, error) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(debtors)), func(d debtor) bool { return len(d.Volumes) > 0 }) {
		return nil, nil
	}
	attachments, claims, err := cluster.Attachments(ctx)
	index := workload.NewIndex(&snapshot.Cluster{Claims: claims})
	attached := map[string]bool{}
	for name, d := range debtors {
		own := slices.DeleteFunc(slices.Clone(attachments), func(a *storagev1.VolumeAttachment) bool { return a.Spec.NodeName != name })
		attached[name] = len(d.attached(index, d.staying, own)) > 0
	}
	return attached, err
}
