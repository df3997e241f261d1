package activities

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/internal/snapshot"
	"github.com/ebb-project/ebb/operation"
)

// JoinInput is machines that the cloud has supplied.
type JoinInput struct {
	GroupInput
	Machines []cloud.MachineRef `json:"machines"`
	Until    time.Time          `json:"until"`
}

// Arrival is how far a supplied machine got.
type Arrival struct {
	Leaver
	// Ready means that its Node is Ready and schedulable, with its old settings if it was parked.
	Ready bool `json:"ready,omitempty"`
	// Lost means that the cloud took it back, or failed to start it after all.
	Lost bool `json:"lost,omitempty"`
}

// AwaitNodes waits until each machine is Ready or lost, or the time is up.
func (a *Activities) AwaitNodes(ctx context.Context, in JoinInput) ([]Arrival, error) {
	memory, err := a.Cluster.Recall(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := a.Cluster.WatchNodes(ctx)
	if err != nil {
		return nil, err
	}
	defer nodes.Stop()
	var group cloud.Group
	askCloud, timeUp := time.NewTimer(0), time.After(time.Until(in.Until))
	for pause, last := time.Second, false; ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-nodes.Changed:
		case <-timeUp:
			last = true
		case <-askCloud.C:
			if group, err = a.Clouds.Describe(ctx, in.Group); err != nil {
				return nil, err
			}
			pause = min(2*pause, 30*time.Second)
			askCloud.Reset(pause)
		}
		if group.ID == "" {
			continue
		}
		arrivals, waiting, err := a.welcome(ctx, in, group, nodes.List(), memory.Group(in.Group).Parked)
		if err != nil {
			return nil, err
		}
		if waiting == 0 || last {
			return arrivals, a.forgetParked(ctx, in.Group, readyMachines(arrivals))
		}
		tell(ctx, operation.Progress{Note: fmt.Sprintf("waiting for machines of %s to become Ready nodes: %d of %d to go", group.Name, waiting, len(arrivals))})
	}
}

// welcome restores a Node's settings as soon as it registers, to get its taints on before pods come, and takes them off owed.
func (a *Activities) welcome(ctx context.Context, in JoinInput, group cloud.Group, nodes []*corev1.Node, owed map[string]kube.NodeSettings) (arrivals []Arrival, waiting int, err error) {
	byKey := a.Clouds.ByKey(nodes)
	var toRestore []Leaver
	for _, ref := range in.Machines {
		machine, _ := group.Member(ref)
		node := byKey[machine.Key]
		arrival := Arrival{Leaver: leaverOf(ref, node), Lost: machine.State != cloud.Running && machine.State != cloud.Starting}
		arrival.Ready = !arrival.Lost && node != nil && usable(node)
		if _, parked := owed[kube.ParkedKey(ref)]; parked && node != nil {
			toRestore = append(toRestore, arrival.Leaver)
		}
		if !arrival.Ready && !arrival.Lost {
			waiting++
		}
		arrivals = append(arrivals, arrival)
	}
	return arrivals, waiting, a.restore(ctx, in.Holder, toRestore, owed)
}

func (a *Activities) restore(ctx context.Context, holder mark.Holder, resumed []Leaver, owed map[string]kube.NodeSettings) error {
	err := kube.Each(resumed, func(l Leaver) error { return a.Cluster.Restore(ctx, holder, l.Name, owed[kube.ParkedKey(l.Machine)]) })
	for _, leaver := range resumed {
		delete(owed, kube.ParkedKey(leaver.Machine))
	}
	return err
}

func (a *Activities) forgetParked(ctx context.Context, group cloud.GroupID, machines []cloud.MachineRef) error {
	return a.Cluster.Remember(ctx, func(memory *kube.Memory) {
		for _, machine := range machines {
			delete(memory.Group(group).Parked, kube.ParkedKey(machine))
		}
	})
}

func readyMachines(arrivals []Arrival) (machines []cloud.MachineRef) {
	for _, arrival := range arrivals {
		if arrival.Ready {
			machines = append(machines, arrival.Machine)
		}
	}
	return machines
}

func usable(node *corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == "node.cloudprovider.kubernetes.io/uninitialized" {
			return false
		}
	}
	return snapshot.Ready(node) && !node.Spec.Unschedulable
}
