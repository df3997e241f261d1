package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
)

var (
	poolSize = flag.Int("nodes", 1000, "size of the pool that BenchmarkHalveAPool halves")
	parallel = flag.String("nodes-at-once", "10", "its --parallel")
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// Temporal's defaults.
	historyEventLimit = 51_200
	historyByteLimit  = 50 * mib
	payloadWarning    = 512 * kib

	memoryTarget = 1024 * mib
)

// BenchmarkHalveAPool removes half of an AWS pool that has ten pods a node, on the embedded engine.
func BenchmarkHalveAPool(b *testing.B) {
	// Its nodes get names as long as EC2's, which matters to the size of a history.
	const pool = "ip-10-100-100-eu-central-1-compute-internal"
	r := newRig(b, throwawaySandbox(b))
	nodes, err := r.AddPool(b.Context(), r.AWS, fleet.GroupSpec{Name: pool, Size: *poolSize, Max: *poolSize}, kubelet.Shape{})
	require.NoError(b, err)
	require.NoError(b, r.Deploy(b.Context(), tenPodsEach(nodes)...))
	kept := len(nodes) / 2
	removed := float64(len(nodes) - kept)

	stopWatchingLoad := watchLoad(b, r.Cluster)
	began := time.Now()
	ebb := r.start("ebb", "scale", pool, "--to", fmt.Sprint(kept), "--parallel", *parallel, "--yes", "--id", operationID)
	memory := ebb.peakMemory()
	b.ReportMetric(ebb.finish().Seconds(), "cpu-s")
	reportTime(b, time.Since(began))
	stopWatchingLoad()

	group, _ := r.AWS.Group(pool)
	require.Equal(b, kept, group.Count(fleet.Running))
	require.Equal(b, kept, group.Desired)
	require.NoError(b, r.Verdict(b.Context()))
	report, err := r.Watcher.Report(b.Context())
	require.NoError(b, err)
	require.Zero(b, total(report.Repeats), "pods that moved twice")

	requests, calls := r.tally(), map[string]int{}
	for _, call := range r.AWS.Faults.Calls() {
		calls[call.Action]++
	}
	b.Log("Kubernetes:", requests)
	b.Log("AWS:", calls)
	b.ReportMetric(float64(total(report.Moves)), "moves")
	b.ReportMetric(float64(total(requests))/removed, "requests/node")
	b.ReportMetric(float64(total(calls))/removed, "cloud-calls/node")

	h := r.pastHistory()
	if *timeline {
		h.printTimeline(began)
	}
	reportWithin(b, len(h.Events), historyEventLimit/4, "events")
	reportWithin(b, proto.Size(h.History)/kib, historyByteLimit/4/kib, "history-KiB")
	reportWithin(b, r.largestPayload(h)/kib, payloadWarning/kib, "payload-KiB")
	reportWithin(b, int(memory/mib), memoryTarget/mib, "peak-MiB")
}

func reportWithin(b *testing.B, figure, target int, unit string) {
	b.ReportMetric(float64(figure), unit)
	if figure >= target {
		b.Errorf("%d %s, and the target is under %d", figure, unit, target)
	}
}

// tenPodsEach deals Deployments of 20 replicas round the nodes at random.
// There are ten to a namespace, and every third has a budget.
func tenPodsEach(nodes []string) (workloads []sandbox.Workload) {
	const replicas = 20
	random := seeded()
	for range 10 {
		for on := range slices.Chunk(sample(random, nodes, len(nodes)), replicas) {
			w := sandbox.Workload{Namespace: fmt.Sprint("team-", len(workloads)/10), Name: fmt.Sprint("service-", len(workloads)), On: on}
			if len(workloads)%3 == 0 {
				w.MaxUnavailable = "1"
			}
			workloads = append(workloads, w)
		}
	}
	return workloads
}
