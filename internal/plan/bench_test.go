//go:build unix

package plan_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/operation"
)

// largeWorld has 30 pods a node, in three zones. A fifth of its workloads have a hard spread or anti-affinity, and a third a budget.
func largeWorld(nodes int, milliCPU int) *world {
	const podsPerNode = 30
	zones := []string{"a", "b", "c"}
	w, random := newWorld(), rand.New(rand.NewPCG(1, 1))
	w.pool("web", nodes, zones...).RebalancesZones = true
	byHash := func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{hash} }
	for i, placed := 0, 0; placed < nodes*podsPerNode; i++ {
		name := fmt.Sprintf("app%d", i)
		on := make([]string, min([]int{1, 2, 3, 5, 10, 20, 50}[random.IntN(7)], nodes*podsPerNode-placed))
		for j := range on {
			on[j] = w.Cluster.Nodes[placed%nodes].Name
			placed++
		}
		edits := []edit{requests(fmt.Sprintf("cpu=%dm", milliCPU/2+random.IntN(milliCPU)), "memory=256Mi")}
		if i%5 == 0 {
			edits = append(edits, []edit{spread(zone, byHash), apart(term(host, name)), spread(host), apart(term(host, name))}[i/5%4])
		}
		namespace := fmt.Sprintf("team%d", i%50)
		w.deploy(namespace+"/"+name, strings.Join(on, " "), edits...)
		if i%3 == 0 {
			w.budget(name, name, "max=1").Namespace = namespace
		}
	}
	return w
}

func usage(b *testing.B) (processor time.Duration, peakBytes int64) {
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	peakBytes = int64(used.Maxrss)
	if runtime.GOOS != "darwin" { // The others count in KiB.
		peakBytes <<= 10
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), peakBytes
}

// measure reports allocations, processor time, and the process's peak resident memory, the cluster's objects included.
func measure(b *testing.B) (stop func()) {
	b.ReportAllocs()
	runtime.GC()
	start, _ := usage(b)
	return func() {
		end, peak := usage(b)
		b.ReportMetric((end-start).Seconds()*1000/float64(b.N), "cpu-ms/op")
		b.ReportMetric(float64(peak>>20), "peak-MiB")
	}
}

func removeATenth(b *testing.B, w *world) {
	nodes := len(w.Cluster.Nodes)
	if p := w.scale(nodes - nodes/10); len(p.Nodes) != nodes/10 || len(p.Blockers) > 0 {
		b.Fatalf("%d nodes go, with the blockers %v", len(p.Nodes), p.Blockers)
	}
}

// BenchmarkPlan removes 500 of 5,000 nodes whose CPU is 60% requested, and compares that with a cluster a tenth the size.
func BenchmarkPlan(b *testing.B) {
	// The small plan is brief, so it takes many runs to time it as well as the large one.
	const smallRuns = 50
	w := largeWorld(500, 80)
	runtime.GC()
	start := time.Now()
	for range smallRuns {
		removeATenth(b, w)
	}
	small := time.Since(start).Seconds() / smallRuns

	w = largeWorld(5000, 80)
	defer measure(b)()
	for b.Loop() {
		removeATenth(b, w)
	}
	b.ReportMetric(small*1000, "tenth-ms/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/small, "times-the-tenth")
}

// BenchmarkFullCluster is the worst case: at 93% the search uses up its tries, and finds too few.
func BenchmarkFullCluster(b *testing.B) {
	w := largeWorld(5000, 124)
	for name, plan := range map[string]func() operation.Plan{"scale": func() operation.Plan { return w.scale(4500) }, "consolidate": w.consolidate} {
		b.Run(name, func(b *testing.B) {
			defer measure(b)()
			for b.Loop() {
				p := plan()
				b.ReportMetric(float64(len(p.Nodes)), "nodes")
				b.ReportMetric(float64(len(p.Blockers)+p.Omitted), "blockers")
			}
		})
	}
}
