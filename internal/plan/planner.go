package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/plan/fit"
	"github.com/ebb-project/ebb/internal/workload"
	"github.com/ebb-project/ebb/operation"
)

// planner is an Input, indexed.
type planner struct {
	Input
	model  *fit.Model
	groups []*group
	// nodes are in order of name. leaving are those whose pods will be displaced whatever this plan does.
	nodes, leaving []*candidate
	byNode         map[string]*candidate
	byMachine      map[string]*candidate
	podSelector    labels.Selector

	lookup    *workload.Index
	siblings  map[workload.Ref][]*corev1.Pod
	workloads map[workload.Ref]*service
	budgets   map[*policyv1.PodDisruptionBudget]*budget
	quotas    map[string][]*corev1.ResourceQuota

	// base is the model's state once room is set aside for the pods of reserved.
	base     fit.Checkpoint
	reserved []*candidate
}

func newPlanner(in Input) *planner {
	p := &planner{
		Input: in, model: fit.New(in.Cluster), lookup: workload.NewIndex(in.Cluster),
		byNode: map[string]*candidate{}, byMachine: map[string]*candidate{}, podSelector: labels.Everything(),
		siblings:  map[workload.Ref][]*corev1.Pod{},
		workloads: map[workload.Ref]*service{}, budgets: map[*policyv1.PodDisruptionBudget]*budget{}, quotas: map[string][]*corev1.ResourceQuota{},
	}
	for _, quota := range in.Cluster.Quotas {
		p.quotas[quota.Namespace] = append(p.quotas[quota.Namespace], quota)
	}
	byKey := map[cloud.MachineKey]*candidate{}
	for _, node := range p.model.Nodes {
		location := in.Locations[node.Object.Name]
		c := &candidate{node: node, down: location.Gone || location.Off}
		p.nodes, p.byNode[c.name()] = append(p.nodes, c), c
		// A machine that came back under another name has two Nodes, and the Ready one is its own.
		if key, ok := in.Keys[c.name()]; ok && (byKey[key] == nil || !byKey[key].ready()) {
			byKey[key] = c
		}
	}
	for _, pod := range in.Cluster.Pods {
		p.addPod(pod)
	}
	for i, pool := range in.Pools {
		for _, g := range pool.Groups {
			p.addGroup(i, g, byKey)
		}
	}
	p.leaving = filter(p.nodes, (*candidate).displaced)
	return p
}

func (p *planner) addPod(object *corev1.Pod) {
	pod, c, ref := p.model.Add(object), p.byNode[object.Spec.NodeName], workload.RefOf(p.lookup, object)
	p.siblings[ref] = append(p.siblings[ref], object)
	if c == nil {
		return
	}
	c.before = c.node.Requested
	switch {
	case workload.Stays(object):
	case pod == nil:
		c.terminating++
	default:
		c.residents, c.cost = append(c.residents, pod), c.cost+p.costOf(object, ref)
	}
}

func (p *planner) addGroup(pool int, described cloud.Group, byKey map[cloud.MachineKey]*candidate) {
	g := &group{Group: described, index: len(p.groups), pool: pool, mode: cmp.Or(p.Request.Mode, operation.Delete)}
	if p.Request.Mode == "" && g.ParksByDefault {
		g.mode = operation.Deallocate
	}
	p.groups = append(p.groups, g)
	for i := range g.Machines {
		machine := &g.Machines[i]
		c := cmp.Or(byKey[machine.Key], &candidate{})
		c.group, c.machine, p.byMachine[machine.ID] = g, machine, c
		c.down = !slices.Contains([]cloud.MachineState{cloud.Starting, cloud.Running, cloud.HalfParked}, machine.State)
		g.joined = g.joined || c.node != nil
		if c.counted() {
			g.members = append(g.members, c)
		}
	}
}

// chosen resolves Input.Chosen. What no longer exists needs nothing, and stands as it was given.
func (p *planner) chosen() []*candidate {
	var chosen []*candidate
	for _, given := range p.Chosen {
		c := cmp.Or(p.byNode[given.Name], p.byMachine[given.Machine], &candidate{down: true})
		if !c.taken {
			c.taken, c.given = true, given
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// subject names what a blocker of the whole operation is about.
func (p *planner) subject() string {
	var names []string
	for _, pool := range p.Pools {
		names = append(names, pool.Name)
	}
	return cmp.Or(strings.Join(names, ","), string(p.Request.Kind))
}

func (p *planner) size() int {
	total := 0
	for _, g := range p.groups {
		total += g.size()
	}
	return total
}
