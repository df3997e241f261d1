// Package pool joins a cluster's Nodes to cloud groups, and turns the names that people type into both.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/snapshot"
)

// poolLabels name a Node's pool, the most telling first.
var poolLabels = []string{
	"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup",
	"kubernetes.azure.com/agentpool", "agentpool",
}

// Clouds are the providers that ebb has.
type Clouds []cloud.Provider

// For gives the provider that owns a group.
func (c Clouds) For(id cloud.GroupID) (cloud.Provider, error) {
	for _, provider := range c {
		if provider.Owns(id) {
			return provider, nil
		}
	}
	return nil, fmt.Errorf("%w: no cloud knows the group %s", cloud.ErrNotFound, id)
}

// Describe reads a group from its cloud.
func (c Clouds) Describe(ctx context.Context, id cloud.GroupID) (cloud.Group, error) {
	provider, err := c.For(id)
	if err != nil {
		return cloud.Group{}, err
	}
	return provider.Describe(ctx, id)
}

// DescribeMachines reads some of a group's machines, which can take far fewer calls than Describe.
func (c Clouds) DescribeMachines(ctx context.Context, id cloud.GroupID, machines []cloud.MachineRef) ([]cloud.Machine, error) {
	provider, err := c.For(id)
	if err != nil {
		return nil, err
	}
	return provider.DescribeMachines(ctx, id, machines)
}

// key gives the machine of a providerID, if any cloud recognises it.
func (c Clouds) key(providerID string) (cloud.MachineKey, bool) {
	for _, provider := range c {
		if key, ok := provider.Key(providerID); ok {
			return key, true
		}
	}
	return "", false
}

// ByKey indexes Nodes by their machines.
func (c Clouds) ByKey(nodes []*corev1.Node) map[cloud.MachineKey]*corev1.Node {
	byKey := map[cloud.MachineKey]*corev1.Node{}
	for _, node := range nodes {
		if key, ok := c.key(node.Spec.ProviderID); ok && snapshot.Supersedes(node, byKey[key]) {
			byKey[key] = node
		}
	}
	return byKey
}

// Directory is one reading of which Node is in which group. It describes each group at most once.
type Directory struct {
	// Keys and Locations hold every Node whose providerID a cloud recognises, by node name.
	Keys      map[string]cloud.MachineKey
	Locations map[string]cloud.Location
	// ByKey gives each machine's own Node.
	ByKey map[cloud.MachineKey]*corev1.Node

	clouds    Clouds
	nodes     []*corev1.Node
	names     map[cloud.GroupID][]string
	described map[cloud.GroupID]cloud.Group
}

// Survey asks the clouds where the Nodes' machines are, and adds the groups that are remembered.
func (c Clouds) Survey(ctx context.Context, nodes []*corev1.Node, memory *kube.Memory) (*Directory, error) {
	d := &Directory{
		Keys: map[string]cloud.MachineKey{}, Locations: map[string]cloud.Location{}, ByKey: c.ByKey(nodes),
		clouds: c, nodes: nodes, names: map[cloud.GroupID][]string{}, described: map[cloud.GroupID]cloud.Group{},
	}
	for _, provider := range c {
		if err := d.locate(ctx, provider); err != nil {
			return nil, err
		}
	}
	for id, remembered := range memory.Groups {
		d.name(id, remembered.Names...)
	}
	return d, nil
}

func (d *Directory) locate(ctx context.Context, provider cloud.Provider) error {
	var own []*corev1.Node
	var providerIDs []string
	for _, node := range d.nodes {
		if key, ok := provider.Key(node.Spec.ProviderID); ok {
			d.Keys[node.Name] = key
			own, providerIDs = append(own, node), append(providerIDs, node.Spec.ProviderID)
		}
	}
	if len(own) == 0 {
		return nil
	}
	locations, err := provider.Locate(ctx, providerIDs)
	if err != nil {
		return err
	}
	for _, node := range own {
		location := locations[d.Keys[node.Name]]
		d.Locations[node.Name] = location
		if location.Group == "" {
			continue
		}
		d.name(location.Group)
		for _, label := range poolLabels {
			d.name(location.Group, node.Labels[label])
		}
	}
	return nil
}

func (d *Directory) name(id cloud.GroupID, names ...string) {
	known := d.names[id]
	for _, name := range names {
		if name != "" && !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	d.names[id] = known
}

func (d *Directory) ids() []cloud.GroupID { return slices.Sorted(maps.Keys(d.names)) }

// PoolName is the name by which people know a group.
func (d *Directory) PoolName(group cloud.Group) string {
	if names := d.names[group.ID]; len(names) > 0 {
		return names[0]
	}
	return cmp.Or(group.Pool, group.Name)
}

func (d *Directory) describe(ctx context.Context, id cloud.GroupID) (cloud.Group, error) {
	group, ok := d.described[id]
	if ok {
		return group, nil
	}
	group, err := d.clouds.Describe(ctx, id)
	if err == nil {
		d.described[id] = group
	}
	return group, err
}

// Groups describes every group of the cluster.
func (d *Directory) Groups(ctx context.Context) ([]cloud.Group, error) {
	return d.describeAll(ctx, d.ids())
}

// describeAll passes over a remembered group that has since been deleted.
func (d *Directory) describeAll(ctx context.Context, ids []cloud.GroupID) (groups []cloud.Group, err error) {
	for _, id := range ids {
		group, err := d.describe(ctx, id)
		if errors.Is(err, cloud.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b cloud.Group) int { return strings.Compare(a.Name, b.Name) })
	return groups, nil
}

// Labelled reports whether a Node's labels put it in the named pool.
func Labelled(node *corev1.Node, name string) bool {
	return slices.ContainsFunc(poolLabels, func(label string) bool { return node.Labels[label] == name })
}
