package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/activities"
)

// source is a group that is being asked for machines.
type source struct {
	group int
	// share is what the plan has it supply, before any other group falls short.
	share int
	// letdowns counts its orders in which a machine came to nothing.
	letdowns int
	dry      bool
	// standing, if set, gives Before and Count for machines that the cloud is already replacing unasked.
	standing *activities.Order
	// failed counts the machines that came to nothing and are yet to be made up for.
	failed int
	// duds are still in the group.
	duds []dud
}

// spent allows a source one order to stand in for machines that never joined.
func (s *source) spent() bool { return s.dry || s.letdowns >= 2 }

// grow brings each group to its target.
func (r *run) grow(ctx workflow.Context) error {
	var sources []*source
	for i, group := range r.plan.Groups {
		sources = append(sources, &source{group: i, share: max(group.Target-group.Size, 0)})
	}
	missing, err := r.fill(ctx, sources)
	if missing > 0 {
		r.shortfall = fmt.Sprintf("short by %d, as no pool could supply more", missing)
	}
	return err
}

// fill asks the sources in order, passing each one's shortfall to the next without waiting for its machines to boot.
// Machines that then fail to join are made up for in a further round.
func (r *run) fill(ctx workflow.Context, sources []*source) (missing int, err error) {
	for asked := true; asked; {
		asked = false
		for _, s := range r.turns(sources) {
			missing, s.share = missing+s.share, 0
			if missing == 0 || s.spent() {
				continue
			}
			asked = true
			supplied, err := r.order(ctx, s, missing)
			if err != nil {
				return 0, err
			}
			missing -= supplied
		}
		r.tasks.Wait(ctx)
		for _, s := range sources {
			missing, s.failed = missing+s.failed, 0
		}
	}
	for _, s := range sources {
		if err := r.retireDuds(ctx, s); err != nil {
			return 0, err
		}
	}
	return missing, ctx.Err()
}

// turns lists each pool's groups twice, so that one makes up for another before the next pool is asked.
func (r *run) turns(sources []*source) (turns []*source) {
	first := 0
	for i, s := range sources {
		if i == len(sources)-1 || r.plan.Groups[sources[i+1].group].Pool != r.plan.Groups[s.group].Pool {
			turns, first = slices.Concat(turns, sources[first:i+1], sources[first:i]), i+1
		}
	}
	return turns
}
