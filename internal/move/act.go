package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"

	"github.com/ebb-project/ebb/internal/workload"
)

// act is one turn at moving a workload. The view only says when to look: every write rests on a fresh count, made under the Lease.
type act struct {
	writer
	brief
	view *view
	// slotted are the nodes on which a move may start.
	slotted map[string]bool

	locked bool
	taken  []step
	// short is set when a pod was given back for want of room.
	short shortage
}

func (a *act) perform(ctx context.Context) (err error) {
	ref := a.Workload
	if ref.Replicated() && !a.locked {
		if a.locked, err = a.lock(ctx, ref); !a.locked {
			return err
		}
	}
	in, err := readController(ctx, a.Cluster, a.view, ref)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", ref, err)
	}
	pods, err := readPods(ctx, a.Cluster, in, ref, membersOf(in, ref, a.view.podsOf(ref)))
	if err != nil {
		return err
	}
	s := observe(in, a.view.setsOf(ref), pods, a.brief, time.Now())
	a.recount(in, s, pods)
	steps, _ := decide(s)
	return a.takeAll(ctx, s, steps)
}

// recount checks the budgets' status against the pods themselves.
func (a *act) recount(in workload.Lookup, s situation, fresh []*corev1.Pod) {
	counted := map[*gate]bool{}
	for _, c := range s.leaving {
		g := c.gate
		if g == nil || counted[g] || len(workload.Budgets(in, c.pod)) > 1 {
			continue
		}
		counted[g] = true
		pods := slices.DeleteFunc(find[corev1.Pod](a.view.pods, cache.NamespaceIndex, c.pod.Namespace), func(pod *corev1.Pod) bool {
			return !workload.Selects(g.budget.Spec.Selector, pod.Labels) || workload.RefOf(in, pod) == a.Workload
		})
		pods = append(pods, fresh...)
		standing := workload.StandingOf(in, g.budget, pods)
		spare := standing.Healthy - standing.Demanded
		// While a workload's only pod is detached, the status leaves it out of what it expects, and so allows too much.
		if slices.ContainsFunc(pods, workload.Detached) {
			g.allowed = min(g.allowed, spare)
		}
		condition := meta.FindStatusCondition(g.budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
		broken := condition != nil && condition.Reason == policyv1.SyncFailedReason || g.budget.Status.ExpectedPods == 0
		g.opening = spare > 0 && !broken
	}
}

func (a *act) takeAll(ctx context.Context, s situation, steps []step) error {
	var failure error
	// unfreed counts the detached pods that were to make room under the ceiling, and did not.
	unfreed, shut := 0, false
	for _, next := range steps {
		uid, wasDetached := next.pod.UID, workload.Detached(next.pod)
		removal := next.action == Evicted || next.action == Deleted
		switch {
		case !wasDetached && !a.slotted[next.pod.Spec.NodeName] && a.denied[uid].IsZero():
			continue
		case next.action == Detached && unfreed > 0:
			unfreed--
			continue
		case removal && shut:
			unfreed += oneIf(wasDetached)
			continue
		}
		err := a.take(ctx, a.Workload, next)
		switch {
		case err == nil:
			a.taken = append(a.taken, next)
			if removal {
				a.accepted[uid] = time.Now()
			} else if next.action == Returned && s.cramped != "" {
				a.short = shortage{s.cramped, s.quota}
			}
			continue
		case isFatal(err), ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case overtaken(err):
			shut = shut || removal
		default:
			a.denied[uid] = time.Now()
			if failure == nil {
				failure = err
			}
		}
		unfreed += oneIf(removal && wasDetached)
	}
	return failure
}
