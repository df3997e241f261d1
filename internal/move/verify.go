package move

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-project/ebb/operation"
)

// Verify gives each node's verdict from fresh reads, without waiting.
func (m *Mover) Verify(ctx context.Context, job Job) (map[string]Verdict, error) {
	s, err := scopeOf(job)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, target := range job.Nodes {
		names = append(names, target.Name)
	}
	sites, err := readSites(ctx, m.cluster, names, job.Drain.ChunkSize)
	if err != nil {
		return nil, err
	}
	verdicts := map[string]Verdict{}
	for _, target := range job.Nodes {
		site := sites[target.Name]
		if verdicts[target.Name] = s.lost(target, site.node); verdicts[target.Name] != "" {
			continue
		}
		r, err := recordOf(site.node)
		if err != nil {
			return nil, err
		}
		verdicts[target.Name] = occupancy(site.node, s.occupants(r, site.pods, time.Now()))
	}
	return verdicts, nil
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
