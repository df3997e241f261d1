package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/plan"
	"github.com/ebb-project/ebb/operation"
)

// Each case shrinks a pool of four, whose odd nodes are in zone a and even ones in the last zone.
func TestChoice(t *testing.T) {
	for name, c := range map[string]struct {
		lastZone       string
		to             int
		build          func(*world)
		going, blocked string
		why            string
	}{
		"the empty node":  {"a", 3, func(w *world) { w.deploy("cart", "web-1 web-2 web-4") }, "web-3", "", "empty"},
		"the fewest pods": {"a", 3, func(w *world) { w.deploy("cart", "web-1 web-1 web-2 web-2 web-3 web-4 web-4") }, "web-3", "", "least to move"},
		"deletion cost": {"a", 3, func(w *world) {
			w.deploy("cart", "web-1 web-2 web-3 web-4")
			w.pod("cart-2").Annotations[corev1.PodDeletionCost] = "-1"
		}, "web-3", "", "least to move"},
		"a dead node before an empty one": {"a", 3, func(w *world) { kill(w.node("web-4")) }, "web-4", "", "not Ready"},
		"a cordoned node":                 {"a", 3, func(w *world) { w.deploy("cart", "web-4"); w.node("web-4").Spec.Unschedulable = true }, "web-4", "", "already cordoned"},
		"a stopped machine with no Node": {"a", 3, func(w *world) {
			w.Cluster.Nodes, w.group().Machines[3].State = w.Cluster.Nodes[:3], cloud.Stopped
		}, "i-web-4", "", "its machine is off"},
		"not a running one": {"a", 3, func(w *world) { w.Cluster.Nodes = w.Cluster.Nodes[1:] }, "web-2", "", "empty"},
		"consent does not make a node cheap": {"a", 3, func(w *world) {
			w.app("Pod", "debug", "web-1")
			w.deploy("cart", "web-2 web-2 web-2 web-3 web-3 web-3 web-4 web-4 web-4")
			w.Request.Allow = operation.Consents{"all"}
		}, "web-2", "", "lighter nodes cannot go"},
		"a consented blocker before another": {"a", 3, func(w *world) {
			w.app("Pod", "debug", "web-1 web-2 web-3 web-4")
			w.Request.Allow = operation.Consents{"unmanaged=shop/debug-2"}
		}, "web-3", "", ""},
		"even zones before empty nodes": {"b", 2, func(w *world) { w.deploy("cart", "web-2 web-4") }, "web-1 web-2", "", "keeps zones even"},
		"uneven zones before a blocker": {"b", 2, func(w *world) { w.app("Pod", "debug", "web-2 web-4") }, "web-1 web-3", "", ""},
		"but not where the cloud rebalances": {"b", 2, func(w *world) {
			w.app("Pod", "debug", "web-2 web-4")
			w.group().RebalancesZones = true
		}, "web-1 web-3", "rebalance=web", ""},
		"the cheapest node would spoil every pair": {"a", 2, func(w *world) {
			for _, partner := range []string{"web-2", "web-3", "web-4"} {
				w.deploy("with-"+partner, partner, only("web-1", partner))
			}
		}, "web-2 web-3", "", ""},
		"either but not both": {"a", 2, func(w *world) { w.deploy("cart", "web-1 web-2 web-3", requests("cpu=3")) }, "web-1 web-4", "no-room=shop/cart", ""},
		"below the minimum":   {"a", 2, func(w *world) { w.group().Min = 3 }, "", "limit", ""},
		"above the maximum":   {"a", 15, func(*world) {}, "", "limit", ""},
		"the wrong cluster":   {"a", 5, func(w *world) { w.Cluster.Nodes = nil }, "", "unsupported", ""},
		"to zero": {"b", 0, func(w *world) { w.deploy("cart", "web-1 web-2"); w.budget("cart", "cart", "min=1") },
			"web-1 web-2 web-3 web-4", "budget=shop/cart downtime=shop/cart no-room=shop/cart", "the whole pool goes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.pool("web", 4, "a", c.lastZone)
			c.build(w)
			p := w.scale(c.to)
			require.Equal(t, c.going, going(p))
			require.Equal(t, c.blocked, flags(p.Blockers))
			if c.why != "" {
				require.Equal(t, c.why, p.Nodes[len(p.Nodes)-1].Why)
			}
		})
	}
}

func targets(p operation.Plan) (all []int) {
	for _, g := range p.Groups {
		all = append(all, g.Target)
	}
	return all
}

func TestScaleAcrossPools(t *testing.T) {
	w := newWorld()
	w.pool("spot-a", 1, "a").Max = 4
	w.pool("spot-b", 3, "b").Max = 4
	w.pool("steady", 3).Min = 1
	w.Pools = []plan.Pool{{Name: "spot", Groups: append(w.Pools[0].Groups, w.Pools[1].Groups...)}, w.Pools[2]}
	for to, want := range map[int][]int{3: {1, 1, 1}, 5: {1, 3, 1}, 7: {1, 3, 3}, 9: {3, 3, 3}, 13: {4, 4, 5}} {
		p := w.scale(to)
		require.Empty(t, p.Blockers)
		require.Equal(t, want, targets(p), "to %d", to)
		require.Len(t, p.Nodes, max(7-to, 0))
		require.Equal(t, to == 7, p.Idle != "")
	}
}

func TestAnUnmetRequestIsWork(t *testing.T) {
	w := newWorld()
	w.pool("web", 7).Desired = 10
	require.Empty(t, w.scale(7).Idle)
	require.Len(t, w.scale(5).Nodes, 2)
}

func TestRecheckRefusesToLeaveTooFew(t *testing.T) {
	w := newWorld()
	g := w.pool("web", 4)
	approved := w.scale(3)
	w.Chosen = approved.Nodes
	require.Equal(t, approved, w.scale(3))
	g.Machines[3].State, g.Desired = cloud.Deleting, 3
	require.Equal(t, "limit", flags(w.scale(3).Blockers))
}

func TestRemovingAParkedMachineLeavesTheSize(t *testing.T) {
	w := newWorld()
	g := w.pool("web", 2)
	g.Min, g.Machines = 2, append(g.Machines, cloud.Machine{MachineRef: cloud.MachineRef{ID: "i-parked"}, State: cloud.Parked})
	w.Chosen = []operation.NodePlan{{Machine: "i-parked"}}
	p := w.remove()
	require.Empty(t, p.Blockers)
	require.Equal(t, []int{2}, targets(p))
}

func TestReplaceCountsOnMachinesThatComeFirst(t *testing.T) {
	w := newWorld()
	g := w.pool("web", 2)
	g.Min, w.Request.Replace = 2, true
	w.deploy("cart", "web-1 web-2", requests("cpu=3"))
	p := w.remove("web-1")
	require.Empty(t, p.Blockers)
	require.Equal(t, []int{2}, targets(p))
	require.Equal(t, 2, p.Survivors)

	w.app("DaemonSet", "logs", "web-1", requests("cpu=2"))
	require.Equal(t, "no-room=shop/cart", flags(w.remove("web-1").Blockers), "the new node gets the DaemonSet's pod too")

	g.Max = 2
	require.Contains(t, w.remove("web-1").Warnings[0], "can only come after")
}

func TestAReplacementLacksTheTaintsOfAStoppedMachine(t *testing.T) {
	for _, key := range []string{"node.cloudprovider.kubernetes.io/shutdown", "aws-node-termination-handler/spot-itn"} {
		w := newWorld()
		w.pool("web", 2).Machines[0].State, w.Request.Replace = cloud.Stopped, true
		w.node("web-1").Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		w.deploy("cart", "web-2 web-2", requests("cpu=2"), apart(term(host, "cart")))
		require.Empty(t, w.remove("web-1", "web-2").Blockers, key)
	}
}

// Each case has six nodes in two zones, each with a pod of 1 CPU.
func TestConsolidate(t *testing.T) {
	pending := func(cpu string) func(*world) {
		return func(w *world) { w.deploy("late", "", unready, requests("cpu="+cpu)) }
	}
	for name, c := range map[string]struct {
		build   func(*world)
		removed int
		idle    string
	}{
		"as far as the pods allow":      {func(*world) {}, 4, ""},
		"to the request's minimum":      {func(w *world) { w.Request.Min = 5 }, 1, ""},
		"to the group's minimum":        {func(w *world) { w.group().Min = 4 }, 2, ""},
		"within the headroom":           {func(w *world) { w.Request.Headroom = 50 }, 3, ""},
		"within max-remove":             {func(w *world) { w.Request.MaxRemove = new(2) }, 2, ""},
		"with zones kept even":          {func(w *world) { w.app("Pod", "debug", "web-1 web-3 web-5") }, 1, ""},
		"at the minimum":                {func(w *world) { w.group().Min = 6 }, 0, "at its minimum"},
		"with no room":                  {func(w *world) { w.deploy("big", "web-1 web-2 web-3 web-4 web-5 web-6", requests("cpu=2500m")) }, 0, "not enough cpu"},
		"with a pod Pending":            {pending("3500m"), 0, "are Pending: shop/late-0"},
		"with one that could never fit": {pending("5"), 4, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.pool("web", 6, "a", "b")
			w.deploy("cart", "web-1 web-2 web-3 web-4 web-5 web-6", requests("cpu=1"))
			c.build(w)
			p := w.consolidate()
			require.Empty(t, p.Blockers)
			require.Len(t, p.Nodes, c.removed)
			require.Equal(t, c.removed == 0, p.Idle != "")
			require.Contains(t, p.Idle, c.idle)
		})
	}
}

func TestLoads(t *testing.T) {
	w := newWorld()
	w.pool("web", 3)
	w.deploy("cart", "web-1 web-2 web-2", requests("cpu=1", "memory=2Gi"))
	p := w.remove("web-1")
	require.Equal(t, []operation.Load{
		{Node: "web-2", CPUBefore: 50, CPUAfter: 50, MemoryBefore: 25, MemoryAfter: 25},
		{Node: "web-3", CPUAfter: 25, MemoryAfter: 13},
	}, p.Loads)
	require.Equal(t, operation.Load{CPUBefore: 25, CPUAfter: 38, MemoryBefore: 13, MemoryAfter: 19}, p.Total)
	require.Equal(t, operation.Usage{Requested: 2000, Allocatable: 4000}, plan.Usage(w.Cluster)["web-2"].CPU)
}
