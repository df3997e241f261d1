package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ebb-project/ebb/internal/plan/fit"
	"github.com/ebb-project/ebb/internal/workload"
	"github.com/ebb-project/ebb/operation"
)

// tenant is a pod that must leave a node.
type tenant struct {
	fit.Move
	home    *candidate
	service *service
	// budget is nil unless exactly one has a say in the eviction.
	budget  *budget
	serving bool
	// awaited is a marked Job's pod, which ends where it is.
	awaited bool
	// noSurge says why its replacement cannot start first, and noRoom why it can start nowhere.
	noSurge, noRoom string
}

func (t *tenant) pod() *corev1.Pod { return t.Pod.Object }

func (t *tenant) String() string { return nameOf(t.pod()) }

// recreated reports whether a replacement will need a node.
func (t *tenant) recreated() bool {
	return t.service.Kind != workload.None && !t.service.Gone && !t.awaited
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func (p *planner) tenantOf(pod *fit.Pod, home *candidate) *tenant {
	s := p.facts[pod.Index].service
	s.describe(p.lookup)
	return &tenant{Move: fit.Move{Pod: pod}, home: home, service: s}
}

// checkPods lists a candidate's tenants, and what each has against moving wherever it goes.
func (p *planner) checkPods(c *candidate) {
	for _, pod := range c.residents {
		if !p.podSelector.Matches(labels.Set(pod.Object.Labels)) {
			continue
		}
		t := p.tenantOf(pod, c)
		c.tenants = append(c.tenants, t)
		if c.down {
			continue
		}
		p.checkProtection(t, c.own)
		if t.awaited {
			continue
		}
		p.checkData(t, c.own)
		p.checkBudgets(t, c.own)
		p.warnOf(t, c.own)
		p.decideSurge(t)
	}
}

func (p *planner) decideSurge(t *tenant) {
	t.serving = workload.Ready(t.pod())
	t.noSurge = t.service.NoSurge(p.lookup, t.pod())
	full, exceeded := p.quotaFor(t.pod())
	switch {
	case exceeded:
		t.noRoom = "quota " + full + " is exceeded already"
	case t.service.pinned:
		t.noRoom = "its template names its node"
	case t.noSurge == "" && full != "":
		t.noSurge = "quota " + full + " has no room for an extra pod"
	}
	t.Surge = t.serving && t.noSurge == ""
}

// blockPods adds one blocker for pods of one workload.
func (p *planner) blockPods(r *report, kind operation.BlockerKind, tenants []*tenant, clears bool, format string, args ...any) {
	refused := slices.IndexFunc(tenants, func(t *tenant) bool { return !p.allowed(kind, t) })
	t := tenants[max(refused, 0)]
	// Only these pods' names outlive a move, so for others the consent names the workload.
	name := t.service.Name
	if len(tenants) == 1 && t.service.Kind == workload.StatefulSet {
		name = t.pod().Name
	}
	r.add(operation.Blocker{
		Kind: kind, Node: t.home.name(), Object: t.String(), Message: fmt.Sprintf(format, args...),
		Allow: operation.ConsentFor(kind, t.service.Namespace, name), Clears: clears,
	}, refused < 0)
}

func (p *planner) allowed(kind operation.BlockerKind, t *tenant) bool {
	return workload.Allowed(p.lookup, p.Request.Allow, kind, t.service.Ref, t.pod())
}

func (p *planner) isSelf(t *tenant) bool {
	return slices.Contains(p.Self, types.NamespacedName{Namespace: t.pod().Namespace, Name: t.pod().Name})
}

func (t *tenant) blockSelf(r *report, why string) {
	r.block(operation.Blocker{Kind: operation.BlockSelf, Node: t.home.name(), Object: t.String(),
		Message: "the operation needs this pod, which would have nowhere left to run (" + why + "): run it on another pool"})
}

func (p *planner) checkProtection(t *tenant, r *report) {
	protection, expires := workload.Protection(t.pod(), p.Cluster.Taken)
	switch {
	case protection == "":
	case t.service.Kind == workload.Job && !p.allowed(operation.BlockProtected, t):
		t.awaited = true
		r.wait(t.String(), true, "it is a Job's pod marked %s, and is left to finish", protection)
	default:
		p.blockPods(r, operation.BlockProtected, []*tenant{t}, expires, "it is marked %s", protection)
	}
}

func (p *planner) checkData(t *tenant, r *report) {
	switch {
	case t.service.Kind == workload.None && p.isSelf(t):
		t.blockSelf(r, "no controller would recreate it")
	case workload.Unmanaged(t.service.Ref, t.pod()):
		p.blockPods(r, operation.BlockUnmanaged, []*tenant{t}, false, "no controller would recreate it")
	}
	blocking, other := workload.LocalData(p.lookup, t.service.Ref, t.pod())
	if len(blocking) > 0 {
		p.blockPods(r, operation.BlockLocalData, []*tenant{t}, false, "the data in its emptyDir %s would be lost", listed(blocking))
	}
	if len(other) > 0 {
		r.warn("Data in emptyDir volumes will be lost", t.service.String())
	}
}

func (p *planner) checkBudgets(t *tenant, r *report) {
	// The API server asks no budget about a pod that has not started.
	if t.pod().Status.Phase == corev1.PodPending {
		return
	}
	switch budgets := workload.Budgets(p.lookup, t.pod()); {
	case len(budgets) > 1:
		var names []string
		for _, budget := range budgets {
			names = append(names, budget.Name)
		}
		p.blockPods(r, operation.BlockBudget, []*tenant{t}, false, "it is under %s (%s), and Kubernetes evicts no such pod", counted(len(names), "budget"), listed(names))
	case len(budgets) == 0:
	case workload.AsksFirst(budgets[0]):
		p.blockPods(r, operation.BlockBudget, []*tenant{t}, false, "budget %s has maxUnavailable: 0, which means ask first", budgets[0].Name)
	default:
		t.budget = p.budgetOf(budgets[0])
	}
}

func (p *planner) warnOf(t *tenant, r *report) {
	pod := t.pod()
	seconds := ptr.Deref(cmp.Or(p.Request.Drain.GracePeriod, pod.Spec.TerminationGracePeriodSeconds), 0)
	// Most pods have the default and stop at once, so a short --timeout is no reason to name them all.
	if timeout := p.Request.Timeout; timeout > 0 && seconds > corev1.DefaultTerminationGracePeriodSeconds && float64(seconds) > timeout.Seconds() {
		r.warn(fmt.Sprintf("A grace period of %s passes the deadline of %s: raise --timeout", brief(time.Duration(seconds)*time.Second), brief(timeout)), t.service.String())
	}
	if !t.recreated() {
		return
	}
	if rule := p.model.Unmodelled(t.Pod); rule != "" {
		r.warn("The plan cannot model "+rule+", so replacements may find no node", t.service.String())
	}
	if len(pod.Spec.Tolerations) > 0 && fit.Tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		r.warn("Pods that tolerate the cordon may come back to a node that is being emptied", t.service.String())
	}
}

// brief writes 20m for 20m0s, and 1h for 1h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
