package move

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-project/ebb/internal/snapshot"
	"github.com/ebb-project/ebb/operation"
)

// Check gives each node's verdict from fresh reads, without waiting.
type Check func(context.Context, Job) (map[string]Verdict, error)

// Verify is the Check of all that Emptied means.
func (m *Mover) Verify(ctx context.Context, job Job) (map[string]Verdict, error) {
	verdicts, emptied, err := m.look(ctx, job)
	if err != nil {
		return nil, err
	}
	short, err := shortWorkloads(ctx, m.cluster, emptied)
	if err != nil {
		return nil, err
	}
	attached, err := stillAttached(ctx, m.cluster, emptied)
	for name, e := range emptied {
		if attached[name] || slices.ContainsFunc(e.Owed, func(b Baseline) bool { return short[b] }) {
			verdicts[name] = Owing
		}
	}
	return verdicts, err
}

// Look is the Check of only the nodes and the pods on them.
func (m *Mover) Look(ctx context.Context, job Job) (map[string]Verdict, error) {
	verdicts, _, err := m.look(ctx, job)
	return verdicts, err
}

// look also returns the empty nodes, but for those with a dead kubelet, whose debts fall due after their removal.
func (m *Mover) look(ctx context.Context, job Job) (map[string]Verdict, map[string]debtor, error) {
	s, err := scopeOf(job)
	if err != nil {
		return nil, nil, err
	}
	var names []string
	for _, target := range job.Nodes {
		names = append(names, target.Name)
	}
	sites, err := readSites(ctx, m.cluster, names, job.Drain.ChunkSize)
	if err != nil {
		return nil, nil, err
	}
	verdicts, emptied := map[string]Verdict{}, map[string]debtor{}
	for _, target := range job.Nodes {
		site := sites[target.Name]
		if verdicts[target.Name] = s.lost(target, site.node); verdicts[target.Name] != "" {
			continue
		}
		r, err := recordOf(site.node)
		if err != nil {
			return nil, nil, err
		}
		verdicts[target.Name] = occupancy(site.node, s.occupants(r, site.pods, time.Now()))
		if verdicts[target.Name] == Emptied && snapshot.Ready(site.node) {
			emptied[target.Name] = debtor{r, site.pods}
		}
	}
	return verdicts, emptied, nil
}

// Await waits until the workloads of the job's nodes, which are gone, have their pods back.
func (m *Mover) Await(ctx context.Context, job Job, owed []Baseline, hooks Hooks) error {
	if len(owed) == 0 {
		return nil
	}
	hooks, owed = hooks.orSilent(), slices.Clone(owed)
	said := ""
	return m.watch(ctx, make(chan struct{}, 1), func(v *view) (bool, error) {
		note := ""
		owed = slices.DeleteFunc(owed, func(b Baseline) bool {
			s := observe(v, v.setsOf(b.Workload), v.podsOf(b.Workload), brief{Baseline: b}, time.Now())
			restored := s.restored(s.available, b.Available, b.NoRoom)
			if !restored && note == "" {
				note = clip(s.explainDebt(b.Workload, b.Available))
			}
			return restored
		})
		if note != said {
			var nodes []operation.Node
			for _, target := range job.Nodes {
				nodes = append(nodes, operation.Node{Name: target.Name, Note: note})
			}
			hooks.Progress(nodes)
			said = note
		}
		return len(owed) == 0, nil
	})
}
