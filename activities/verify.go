package activities

import (
	"context"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/operation"
)

// Joined is the objection to a machine that had no Node when it was approved, and has one now.
const Joined move.Verdict = "joined"

// Judgement says which leavers of a batch may go on.
type Judgement struct {
	// Objections are by position in the batch. Leavers that have none may go.
	Objections map[int]move.Verdict `json:"objections,omitempty"`
	// Debts say what the Owing among them wait for.
	Debts map[int]string `json:"debts,omitempty"`
	// Grew, if set, stops them all.
	Grew string `json:"grew,omitempty"`
}

func (j Judgement) cleared(batch Batch) (leavers []Leaver) {
	for i, leaver := range batch.Leavers {
		if j.Objections[i] == "" && j.Grew == "" {
			leavers = append(leavers, leaver)
		}
	}
	return leavers
}

// VerifyInput is a batch that the mover has finished with.
type VerifyInput struct {
	Batch
	// Passed are the other nodes that the mover has finished with, and that still carry its marks.
	Passed []string           `json:"passed,omitempty"`
	Allow  operation.Consents `json:"allow,omitempty"`
	// Exclude takes the nodes that pass out of load balancers.
	Exclude bool `json:"exclude,omitempty"`
}

// Verify judges a batch from fresh reads of cluster and cloud.
func (a *Activities) Verify(ctx context.Context, in VerifyInput) (Judgement, error) {
	judgement, _, err := a.judge(ctx, in.Batch, a.Mover.Verify(in.Passed, in.Allow))
	if err != nil || !in.Exclude {
		return judgement, err
	}
	return judgement, eachNode(judgement.cleared(in.Batch), func(l Leaver) error { return a.Cluster.Exclude(ctx, in.Holder, l.Name) })
}

// judge reads the cluster last, so that as little time as possible parts that reading from the removal.
func (a *Activities) judge(ctx context.Context, batch Batch, check move.Check) (judgement Judgement, group cloud.Group, err error) {
	if group, err = a.groupOf(ctx, batch); err != nil {
		return judgement, group, err
	}
	var grew string
	if batch.Consolidating && batch.Leavers[0].up(group) {
		if grew, err = a.grewUnder(ctx, group); err != nil {
			return judgement, group, err
		}
	}
	judgement, err = a.objections(ctx, batch, group, check)
	judgement.Grew = grew
	return judgement, group, err
}

// groupOf reads only the batch's own machines, unless a consolidation must see any newcomer.
func (a *Activities) groupOf(ctx context.Context, batch Batch) (cloud.Group, error) {
	switch {
	case batch.Group == "":
		return cloud.Group{}, nil
	case batch.Consolidating:
		return a.Clouds.Describe(ctx, batch.Group)
	}
	machines, err := a.Clouds.DescribeMachines(ctx, batch.Group, machinesOf(batch.Leavers))
	return cloud.Group{ID: batch.Group, Machines: machines}, err
}

func (a *Activities) objections(ctx context.Context, batch Batch, group cloud.Group, check move.Check) (Judgement, error) {
	job := move.Job{Holder: batch.Holder, Drain: batch.Drain}
	var joined map[cloud.MachineKey]*corev1.Node
	for _, leaver := range batch.Leavers {
		if leaver.Name != "" {
			job.Nodes = append(job.Nodes, leaver.Target)
		}
	}
	if len(job.Nodes) < len(batch.Leavers) {
		nodes, err := a.Cluster.Nodes(ctx)
		if err != nil {
			return Judgement{}, err
		}
		joined = a.Clouds.ByKey(nodes)
	}
	rulings, err := check(ctx, job)
	if err != nil {
		return Judgement{}, err
	}
	objections, debts := map[int]move.Verdict{}, map[int]string{}
	for i, leaver := range batch.Leavers {
		machine, _ := group.Member(leaver.Machine)
		verdict := rulings[leaver.Name].Verdict
		stillServing := machine.State == cloud.HalfParked && verdict == move.Occupied
		switch {
		case !leaver.up(group) && !stillServing:
		case leaver.Name == "" && joined[machine.Key] != nil:
			objections[i] = Joined
		case leaver.Name == "", verdict == move.Emptied, verdict == move.Silent && leaver.Unreachable:
		case verdict == move.Vanished && batch.Group == "":
		case verdict == move.Owing:
			objections[i], debts[i] = verdict, rulings[leaver.Name].Debt
		default:
			objections[i] = verdict
		}
	}
	return Judgement{Objections: objections, Debts: debts}, nil
}

// AwaitSilence waits until the batch's one silent node speaks again, or the cloud says that its machine is off.
func (a *Activities) AwaitSilence(ctx context.Context, batch Batch) error {
	return a.outwait(ctx, batch, a.Mover.Look, move.Silent)
}

// AwaitDebts waits until the batch's one Owing node is that no longer.
func (a *Activities) AwaitDebts(ctx context.Context, in VerifyInput) error {
	return a.outwait(ctx, in.Batch, a.Mover.Verify(in.Passed, in.Allow), move.Owing)
}

func (a *Activities) outwait(ctx context.Context, batch Batch, check move.Check, objection move.Verdict) error {
	pauses := wait.Backoff{Duration: time.Second, Factor: 1.25, Cap: time.Minute, Steps: math.MaxInt}
	return pauses.DelayFunc().Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		judgement, _, err := a.judge(ctx, batch, check)
		return judgement.Objections[0] != objection, err
	})
}
