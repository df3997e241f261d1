package bench

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

var holdFor = flag.Duration("hold", 35*time.Second, "how long BenchmarkWaiting holds its drain")

// quietSpell is longer than kubectl's 5 s between evictions. BenchmarkWaiting catches slower polls.
const quietSpell = 6 * time.Second

func TestAWaitingDrainFallsSilent(t *testing.T) {
	r, release := holdDrain(t)
	r.awaitSilence()
	release()
}

func BenchmarkWaiting(b *testing.B) {
	r, release := holdDrain(b)
	r.awaitSilence()
	// The step that renews the lock is started once, by a timer.
	time.Sleep(kube.RenewEvery)
	cost := r.costOfWaiting(*holdFor)
	release()
	reportTime(b, *holdFor)
	b.ReportMetric(float64(cost.events), "events")
	b.ReportMetric(float64(total(cost.requests)), "requests")
	b.ReportMetric(float64(cost.renewals), "lease-requests")
	require.Zero(b, cost.events, "history events")
	// The API server ends each watch after five to ten minutes.
	for request := range cost.requests {
		require.Regexp(b, "^watch:", request)
	}
}

// holdDrain starts a drain that waits in three ways: for a replacement, for a budget and for a pod to exit.
func holdDrain(tb testing.TB) (r *rig, release func()) {
	r = newRig(tb, sandbox.New(tb))
	nodes, err := r.AddNodes(tb.Context(), fleet.GroupSpec{Name: "node", Size: 2}, kubelet.Shape{})
	require.NoError(tb, err)
	require.NoError(tb, r.Deploy(tb.Context(),
		sandbox.Workload{Name: "unready", On: nodes[:1]},
		sandbox.Workload{Name: "budgeted", Kind: sandbox.StatefulSet, On: []string{nodes[0], nodes[0], nodes[1]}, MaxUnavailable: "1"},
		sandbox.Workload{Name: "slow", On: nodes[:1]},
	))
	holds := map[kubelet.Pods]kubelet.Step{"unready": kubelet.Readying, "budgeted": kubelet.Readying, "slow": kubelet.Stopping}
	for pods, step := range holds {
		r.Kubelets.Hold(step, pods)
	}
	ebb := r.start("ebb", "drain", nodes[0], "--id", operationID)
	require.NoError(tb, tools.Until(tb.Context(), func() error {
		pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(tb.Context(), metav1.ListOptions{LabelSelector: "app=slow"})
		if err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
			return fmt.Errorf("the drain of %s has not evicted slow", nodes[0])
		}
		return err
	}))
	return r, func() {
		require.False(tb, ebb.Exited(), "the drain did not wait")
		for pods, step := range holds {
			r.Kubelets.Release(step, pods)
		}
		ebb.finish()
	}
}

// cost is what ebb did while nothing happened.
type cost struct {
	events, renewals int
	requests         map[string]int
}

func (r *rig) costOfWaiting(spell time.Duration) cost {
	events, before := len(r.liveHistory().Events), r.tally()
	time.Sleep(spell)
	c := cost{events: len(r.liveHistory().Events) - events, requests: r.tally()}
	for request, count := range before {
		c.requests[request] -= count
	}
	// A renewal is one of each. Any more of them are polling.
	renewals := 1 + int(spell/kube.RenewEvery)
	for _, request := range []string{"get:leases", "update:leases"} {
		renewing := min(c.requests[request], renewals)
		c.renewals, c.requests[request] = c.renewals+renewing, c.requests[request]-renewing
	}
	maps.DeleteFunc(c.requests, func(_ string, count int) bool { return count == 0 })
	return c
}

// awaitSilence waits for a spell in which ebb adds nothing to its history, and only renews its lock.
func (r *rig) awaitSilence() {
	require.NoError(r.tb, tools.Until(r.tb.Context(), func() error {
		if c := r.costOfWaiting(quietSpell); c.events > 0 || len(c.requests) > 0 {
			return fmt.Errorf("%s of waiting still cost %d history events and the requests %v", quietSpell, c.events, c.requests)
		}
		return nil
	}))
}
