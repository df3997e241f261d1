package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/ebb-project/ebb/internal/plan/fit"
	"github.com/ebb-project/ebb/internal/workload"
	"github.com/ebb-project/ebb/operation"
)

// startingFor is how long an unready pod is believed to be on its way.
const startingFor = 10 * time.Minute

// budget is a disruption budget and the pods that it covers.
type budget struct {
	*policyv1.PodDisruptionBudget
	workload.Standing
	pods []*corev1.Pod
}

func (p *planner) budgetOf(object *policyv1.PodDisruptionBudget) *budget {
	if p.budgets[object] == nil {
		pods := p.model.Select(object.Namespace, object.Spec.Selector)
		p.budgets[object] = &budget{object, workload.StandingOf(p.lookup, object, pods), pods}
	}
	return p.budgets[object]
}

func (t *tenant) stranded() bool { return t.Outcome == fit.Stranded }

// dip is how far the tenant's move takes its workload below strength. A surge's is zero, or less with several extra pods.
func (t *tenant) dip() int {
	switch t.Outcome {
	case fit.Surged:
		return 1 - (t.service.Ceiling() - t.service.Replicas)
	case fit.Replaced:
		return 1
	}
	return 0 // A stranded pod is counted as lost for good.
}

func (t *tenant) whyNotFirst() string {
	if t.stranded() {
		return "its replacement has no room"
	}
	return cmp.Or(t.noSurge, "its replacement has no room while it runs")
}

// checkRoom reports one workload's pods that found no node.
func (p *planner) checkRoom(tenants []*tenant, r *report) {
	lost := filter(tenants, func(t *tenant) bool { return t.recreated() && t.stranded() })
	if len(lost) == 0 {
		return
	}
	why := lost[0].noRoom
	if why == "" {
		why = p.model.Why(lost[0].Pod)
	}
	if i := slices.IndexFunc(lost, p.isSelf); i >= 0 {
		lost[i].blockSelf(r, why)
		return
	}
	subject := "it fits"
	if len(lost) > 1 {
		subject = fmt.Sprintf("%d pods of %s fit", len(lost), lost[0].service)
	} else if from := lost[0].pod().Spec.NodeName; from != lost[0].home.name() {
		subject = "it must leave " + from + " too, and fits"
	}
	p.blockPods(r, operation.BlockNoRoom, lost, false, "%s on no surviving node: %s", subject, why)
}

// checkFloor reports a workload that would be left with no serving pod, or that must be waited for.
func (p *planner) checkFloor(tenants []*tenant, r *report) {
	s, serving := tenants[0].service, filter(tenants, func(t *tenant) bool { return t.serving })
	if len(serving) == 0 || !s.Replicated() || s.Replicas == 0 {
		return
	}
	if s.Rolling {
		r.wait(s.String(), true, "a rollout is in progress")
	}
	worst, lost := deepest(serving), len(filter(serving, (*tenant).stranded))
	last := filter(serving, func(t *tenant) bool { return t.Outcome != fit.Surged })
	switch {
	case len(last) > 0 && (s.ready == lost || (lost > 0 && s.ready-lost-worst.dip() < 1) || (s.Replicas == 1 && s.ready == 1)):
		p.blockPods(r, operation.BlockDowntime, last, false, "the last serving pod of %s cannot be replaced first: %s", s, deepest(last).whyNotFirst())
	case s.ready >= s.Replicas || s.ready-worst.dip() >= s.Floor(worst.Outcome == fit.Surged):
	case worst.budget != nil && worst.budget.Healthy-worst.dip() < worst.budget.Demanded: // checkBudget names the wait.
	case s.ready == 1 && len(last) > 0:
		missing, clears := p.missing(s.pods)
		p.blockPods(r, operation.BlockDowntime, last, clears, "it is the only Ready pod of %s (%s), and cannot be replaced first: %s", s, missing, worst.whyNotFirst())
	default:
		missing, clears := p.missing(s.pods)
		r.wait(s.String(), clears, "%d of its %d pods are Ready, which leaves none to spare: %s", s.ready, s.Replicas, missing)
	}
}

// checkBudget reports a budget that can never allow its pods' moves, or that is shut for now.
func (p *planner) checkBudget(tenants []*tenant, r *report) {
	b, serving := tenants[0].budget, filter(tenants, func(t *tenant) bool { return t.serving })
	lost := len(filter(serving, (*tenant).stranded))
	stuck := filter(serving, func(t *tenant) bool { return b.Expected-lost-t.dip() < b.Demanded })
	for _, pods := range grouped(stuck, func(t *tenant) *service { return t.service }) {
		why := deepest(pods).whyNotFirst()
		if lost > 0 {
			why = fmt.Sprintf("%s would not be replaced", counted(lost, "pod"))
		} else if deepest(pods).Outcome == fit.Surged {
			why = "its maxSurge cannot make up the difference"
		}
		p.blockPods(r, operation.BlockBudget, pods, false, "budget %s needs %d of %s Ready, and %s", b.Name, b.Demanded, counted(b.Expected, "pod"), why)
	}
	// An unready pod can be evicted while the budget is met, or at any time if the budget says so.
	policy := b.Spec.UnhealthyPodEvictionPolicy
	shut := b.Healthy < b.Demanded && (policy == nil || *policy != policyv1.AlwaysAllow)
	if len(serving) > 0 {
		shut = b.Healthy-deepest(serving).dip() < b.Demanded
	}
	if shut && len(stuck) == 0 {
		missing, clears := p.missing(b.pods)
		r.wait(b.Namespace+"/"+b.Name, clears, "the budget needs %d of %s Ready and has %d: %s", b.Demanded, counted(b.Expected, "pod"), b.Healthy, missing)
	}
}

// missing says what keeps pods from full strength, and whether that is likely to pass.
func (p *planner) missing(pods []*corev1.Pod) (string, bool) {
	var names []string
	clears := true
	for _, pod := range pods {
		if workload.Live(pod) && !workload.Ready(pod) {
			names = append(names, pod.Name)
			clears = clears && p.starting(pod)
		}
	}
	slices.Sort(names)
	switch len(names) {
	case 0:
		return "a pod has yet to be created", true
	case 1:
		return names[0] + " is not Ready", clears
	}
	return listed(names) + " are not Ready", clears
}

func (p *planner) starting(pod *corev1.Pod) bool {
	failing := slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, s.State.Waiting.Reason)
	})
	return !failing && !unschedulable(pod) && p.Cluster.Taken.Sub(pod.CreationTimestamp.Time) < startingFor
}

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func deepest(tenants []*tenant) *tenant {
	return slices.MaxFunc(tenants, func(a, b *tenant) int { return cmp.Compare(a.dip(), b.dip()) })
}
