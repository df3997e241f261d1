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

// measure runs a plan in the benchmark's loop. It reports allocations, processor time, and the process's peak
// resident memory at the end of the first plan: later peaks show only how much garbage the collector lets gather.
func measure(b *testing.B, plan func()) {
	b.ReportAllocs()
	runtime.GC()
	start, _ := usage(b)
	var peak int64
	for b.Loop() {
		plan()
		if peak == 0 {
			_, peak = usage(b)
		}
	}
	end, _ := usage(b)
	b.ReportMetric((end-start).Seconds()*1000/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(peak>>20), "peak-MiB")
}

// tenthOff gives the planning of the removal of a tenth of the nodes, in a cluster whose CPU is 60% requested.
func tenthOff(b *testing.B, nodes int) func() {
	w := largeWorld(nodes, 80)
	return func() {
		if p := w.scale(nodes - nodes/10); len(p.Nodes) != nodes/10 || len(p.Blockers) > 0 {
			b.Fatalf("%d nodes go, with the blockers %v", len(p.Nodes), p.Blockers)
		}
	}
}

func BenchmarkPlan(b *testing.B) { measure(b, tenthOff(b, 5000)) }

// BenchmarkTenTimesTheCluster has the two sizes take turns of about equal length, so that a host whose speed drifts slows both alike.
func BenchmarkTenTimesTheCluster(b *testing.B) {
	const factor = 10
	small, large := tenthOff(b, 500), tenthOff(b, 500*factor)
	var smallTook time.Duration
	runtime.GC()
	for b.Loop() {
		large()
		b.StopTimer()
		began := time.Now()
		for range factor {
			small()
		}
		smallTook += time.Since(began) / factor
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(smallTook), "times-the-tenth")
}

// BenchmarkFullCluster is the worst case: at 93% the search uses up its tries, and finds too few.
func BenchmarkFullCluster(b *testing.B) {
	w := largeWorld(5000, 124)
	for name, plan := range map[string]func() operation.Plan{"scale": func() operation.Plan { return w.scale(4500) }, "consolidate": w.consolidate} {
		b.Run(name, func(b *testing.B) {
			measure(b, func() {
				p := plan()
				b.ReportMetric(float64(len(p.Nodes)), "nodes")
				b.ReportMetric(float64(len(p.Blockers)+p.Omitted), "blockers")
			})
		})
	}
}
