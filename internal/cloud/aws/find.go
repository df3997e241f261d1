package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/ebb-project/ebb/internal/cloud"
)

var (
	poolTags    = []string{"eks:nodegroup-name", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup"}
	clusterTags = []string{"eks:cluster-name", "alpha.eksctl.io/cluster-name", "KubernetesCluster"}
)

// Find implements cloud.Provider.
func (p *Provider) Find(ctx context.Context, name string, near []cloud.GroupID) ([]cloud.GroupID, error) {
	if id := cloud.GroupID(name); p.Owns(id) {
		return p.findARN(ctx, id)
	}
	regions, err := p.regionsNear(ctx, near)
	if err != nil || name == "" {
		return nil, err
	}
	var all []scaling.AutoScalingGroup
	for _, regionName := range regions {
		r, err := p.connect(ctx, regionName)
		if err != nil {
			return nil, err
		}
		groups, err := r.describeGroups(ctx, nil)
		if err != nil {
			return nil, err
		}
		all = append(all, groups...)
	}
	return match(all, name, near)
}

func (p *Provider) findARN(ctx context.Context, id cloud.GroupID) ([]cloud.GroupID, error) {
	g, err := p.open(ctx, id)
	if err != nil {
		return nil, err
	}
	switch _, err := g.describe(ctx); {
	case errors.Is(err, cloud.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return []cloud.GroupID{id}, nil
}

func (p *Provider) regionsNear(ctx context.Context, near []cloud.GroupID) ([]string, error) {
	if len(near) == 0 {
		name, err := p.defaultRegion(ctx)
		return strings.Fields(name), err
	}
	var names []string
	for _, id := range near {
		if name, _, ok := parseARN(id); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// match keeps to one cluster, since every cluster in an account may have a pool called "workers".
func match(all []scaling.AutoScalingGroup, name string, near []cloud.GroupID) ([]cloud.GroupID, error) {
	var ours []string
	for _, asg := range all {
		if cluster := clusterOf(asg); cluster != "" && slices.Contains(near, groupID(asg)) {
			ours = append(ours, cluster)
		}
	}
	var found []cloud.GroupID
	var clusters []string
	for _, asg := range all {
		named, cluster := sdk.ToString(asg.AutoScalingGroupName) == name, clusterOf(asg)
		if !named && poolOf(asg) != name {
			continue
		}
		inCluster := slices.Contains(near, groupID(asg)) || slices.Contains(ours, cluster)
		// Where a side has no cluster tag, the group's own name is trusted. A pool's name is only if neither has one.
		untagged, oursUntagged := cluster == "", len(ours) == 0
		trusted := named && (untagged || oursUntagged) || untagged && oursUntagged
		if len(near) == 0 || inCluster || trusted {
			found, clusters = append(found, groupID(asg)), append(clusters, cluster)
		}
	}
	slices.Sort(clusters)
	if clusters = slices.Compact(clusters); len(near) == 0 && len(clusters) > 1 {
		return nil, fmt.Errorf("%w: the clusters %q each have a pool %q; name the group by its ARN", cloud.ErrRejected, clusters, name)
	}
	slices.Sort(found)
	return found, nil
}

func poolOf(asg scaling.AutoScalingGroup) string { return firstTag(asg, poolTags) }

func clusterOf(asg scaling.AutoScalingGroup) string {
	for _, tag := range asg.Tags {
		if cluster, ok := strings.CutPrefix(sdk.ToString(tag.Key), "kubernetes.io/cluster/"); ok {
			return cluster
		}
	}
	return firstTag(asg, clusterTags)
}

func firstTag(asg scaling.AutoScalingGroup, keys []string) string {
	for _, key := range keys {
		for _, tag := range asg.Tags {
			if sdk.ToString(tag.Key) == key {
				return sdk.ToString(tag.Value)
			}
		}
	}
	return ""
}
