package activities

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/plan"
	"github.com/ebb-project/ebb/operation"
)

// PlanInput is a request to plan.
type PlanInput struct {
	Step
	Request operation.Request `json:"request"`
}

// Planned is a plan, with what the workflow must know of the cluster.
type Planned struct {
	Plan operation.Plan `json:"plan"`
	// Cluster is the cluster's UID.
	Cluster       string `json:"cluster"`
	LoadBalancers bool   `json:"loadBalancers,omitempty"`
}

// Plan changes nothing.
func (a *Activities) Plan(ctx context.Context, in PlanInput) (planned Planned, err error) {
	if in.Request.Kind == operation.Reconcile {
		planned.Plan, err = a.planRepairs(ctx, in)
	} else {
		planned, err = a.planNodes(ctx, in.Request)
	}
	if err != nil {
		return planned, err
	}
	planned.Cluster, planned.Plan.Cluster = a.Cluster.UID, a.Cluster.Name
	busy, err := a.rivals(ctx, in.Holder, Claims(in.Request.Kind, planned.Plan))
	if len(busy) > 0 {
		// Whatever else the plan says was judged on a pool in mid-change.
		planned.Plan = operation.Plan{Cluster: a.Cluster.Name, Groups: unchanged(planned.Plan.Groups), Blockers: busy}
	}
	return planned, err
}

func unchanged(groups []operation.GroupPlan) []operation.GroupPlan {
	for i := range groups {
		groups[i].Target = groups[i].Size
	}
	return groups
}

func (a *Activities) planNodes(ctx context.Context, request operation.Request) (Planned, error) {
	in, s, err := a.input(ctx, request)
	if err != nil {
		return Planned{}, err
	}
	if len(in.Chosen) == 0 && len(in.Pools) == 0 {
		return Planned{Plan: operation.Plan{Idle: "no node matches"}}, nil
	}
	planned := Planned{
		Plan:          plan.Make(in),
		LoadBalancers: slices.ContainsFunc(in.Cluster.Services, func(s *corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }),
	}
	if request.Kind != operation.Consolidate {
		return planned, nil
	}
	waits, err := a.consolidationWaits(ctx, s, in.Pools[0], request.Cooldown)
	if len(waits) > 0 {
		planned.Plan = operation.Plan{Groups: unchanged(planned.Plan.Groups), Idle: waits[0]}
	}
	return planned, err
}

func (a *Activities) input(ctx context.Context, request operation.Request) (in plan.Input, s survey, err error) {
	if request.Kind == operation.Drain {
		in, err = a.drainInput(ctx, request)
	} else if s, err = a.survey(ctx); err == nil {
		in, err = a.poolInput(ctx, s, request)
	}
	return in, s, err
}

// RecheckInput is an approved plan.
type RecheckInput struct {
	PlanInput
	Nodes  []operation.NodePlan `json:"nodes"`
	Groups []string             `json:"groups"`
}

// Rechecked is what the plan comes to now that the pool is locked.
type Rechecked struct {
	// Changed says how the world has left the approved plan behind.
	Changed  string                `json:"changed,omitempty"`
	Blockers []operation.Blocker   `json:"blockers,omitempty"`
	Groups   []operation.GroupPlan `json:"groups,omitempty"`
}

// Recheck judges the approved nodes again, and remembers their groups if the plan stands.
func (a *Activities) Recheck(ctx context.Context, approved RecheckInput) (Rechecked, error) {
	request := approved.Request
	request.IgnoreNotFound = true
	in, s, err := a.input(ctx, request)
	if err != nil {
		return Rechecked{}, err
	}
	if request.Kind == operation.Consolidate {
		in.Request.Kind = operation.Remove
	}
	in.Chosen = nil
	for _, node := range approved.Nodes {
		if node.Name != "" && !slices.ContainsFunc(in.Cluster.Nodes, func(n *corev1.Node) bool { return string(n.UID) == node.UID }) {
			return Rechecked{Changed: fmt.Sprintf("node %s has gone or was replaced", node.Name)}, nil
		}
		in.Chosen = append(in.Chosen, operation.NodePlan{Name: node.Name, Machine: node.Machine})
	}
	now := plan.Make(in)
	switch {
	case len(now.Blockers) > 0:
		return Rechecked{Changed: "something now blocks it", Blockers: now.Blockers}, nil
	case len(now.Nodes) != len(approved.Nodes) || !slices.Equal(GroupIDs(now), approved.Groups):
		return Rechecked{Changed: "the pool is no longer as it was"}, nil
	case request.Kind == operation.Drain:
		return Rechecked{}, nil
	}
	return Rechecked{Groups: now.Groups}, a.rememberPools(ctx, s, in.Pools, request.Kind)
}

// GroupIDs lists a plan's groups.
func GroupIDs(p operation.Plan) (ids []string) {
	for _, group := range p.Groups {
		ids = append(ids, group.ID)
	}
	return ids
}
