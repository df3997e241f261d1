package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	compute "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebb-project/ebb/internal/cloud"
)

const maxMembershipIDs = 50

// Locate implements cloud.Provider. A zone in the providerID outranks the configured region,
// where a live instance would be unknown and so read as gone.
func (p *Provider) Locate(ctx context.Context, providerIDs []string) (map[cloud.MachineKey]cloud.Location, error) {
	byRegion := map[string][]string{}
	for _, providerID := range providerIDs {
		if key, ok := p.Key(providerID); ok {
			name := capture(zonePattern, providerID)
			byRegion[name] = append(byRegion[name], string(key))
		}
	}
	if zoneless := byRegion[""]; len(zoneless) > 0 && len(byRegion) == 2 {
		delete(byRegion, "")
		for name := range byRegion {
			byRegion[name] = append(byRegion[name], zoneless...)
		}
	}
	locations := map[cloud.MachineKey]cloud.Location{}
	for name, ids := range byRegion {
		r, err := p.connect(ctx, name)
		if err != nil {
			return nil, err
		}
		slices.Sort(ids)
		if err := r.locate(ctx, slices.Compact(ids), locations); err != nil {
			return nil, err
		}
	}
	return locations, nil
}

func (r *region) locate(ctx context.Context, ids []string, into map[cloud.MachineKey]cloud.Location) error {
	groups, err := r.memberships(ctx, ids)
	if err != nil {
		return err
	}
	details, err := r.describeInstances(ctx, ids)
	if err != nil {
		return err
	}
	// To another account every instance looks gone.
	if len(ids) > 1 && len(details) == 0 && len(groups) == 0 {
		return fmt.Errorf("%w: this AWS account knows none of the cluster's %d instances in %s; check AWS_PROFILE with `aws sts get-caller-identity`", cloud.ErrAccess, len(ids), r.name)
	}
	for _, id := range ids {
		var at cloud.Location
		switch power := powerOf(details[id]); {
		case power == compute.InstanceStateNameTerminated:
			at.Gone = true
		case groups[id] != "":
			at.Group = groups[id]
		default:
			at.Gone, at.Off = power == "", power == compute.InstanceStateNameStopped
		}
		into[cloud.MachineKey(id)] = at
	}
	return nil
}

// memberships maps instances to groups. Each group found lists all its members, so the calls grow
// with the groups and not with the cluster.
func (r *region) memberships(ctx context.Context, ids []string) (map[string]cloud.GroupID, error) {
	groups := map[string]cloud.GroupID{}
	for left := slices.Clone(ids); len(left) > 0; {
		batch := left[:min(len(left), maxMembershipIDs)]
		var names []string
		input := &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: batch}
		for pages := autoscaling.NewDescribeAutoScalingInstancesPaginator(r.scaling, input); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, r.explain(ctx, err)
			}
			for _, member := range page.AutoScalingInstances {
				names = append(names, sdk.ToString(member.AutoScalingGroupName))
			}
		}
		if len(names) > 0 {
			slices.Sort(names)
			found, err := r.describeGroups(ctx, slices.Compact(names))
			if err != nil {
				return nil, err
			}
			for _, asg := range found {
				for _, member := range asg.Instances {
					if stateOf(member.LifecycleState, "") != "" {
						groups[sdk.ToString(member.InstanceId)] = groupID(asg)
					}
				}
			}
		}
		left = slices.DeleteFunc(left[len(batch):], func(id string) bool { return groups[id] != "" })
	}
	return groups, nil
}
