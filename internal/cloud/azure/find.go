package azure

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebb-project/ebb/internal/cloud"
)

// Find implements cloud.Provider. A cluster's scale sets are taken to share resource groups.
func (p *Provider) Find(ctx context.Context, name string, near []cloud.GroupID) ([]cloud.GroupID, error) {
	name = strings.ToLower(name)
	if at, _, err := parseSet(cloud.GroupID(name)); err == nil {
		return p.search(ctx, name, at)
	}
	if parts := poolPattern.FindStringSubmatch(name); parts != nil {
		return p.findPool(ctx, parts[3], parts[1], parts[5])
	}
	var scopes []scope
	for _, id := range near {
		if at, _, err := parseSet(id); err == nil && !slices.Contains(scopes, at) {
			scopes = append(scopes, at)
		}
	}
	subscription := strings.ToLower(os.Getenv("AZURE_SUBSCRIPTION_ID"))
	if len(near) > 0 || subscription == "" {
		return p.search(ctx, name, scopes...)
	}
	found, err := p.search(ctx, name, scope{subscription: subscription})
	if len(found) > 1 {
		return nil, fmt.Errorf("%w: %q could mean any of %q; name the scale set by its resource id", cloud.ErrRejected, name, found)
	}
	return found, err
}

func (p *Provider) findPool(ctx context.Context, subscription, clusterID, name string) ([]cloud.GroupID, error) {
	s, err := p.connect(subscription)
	if err != nil {
		return nil, err
	}
	var cluster struct {
		Properties struct{ NodeResourceGroup string }
	}
	if err := s.get(ctx, clusterID, aksAPIVersion, &cluster); err != nil || cluster.Properties.NodeResourceGroup == "" {
		return nil, p.explain(ctx, err)
	}
	return p.search(ctx, name, scope{subscription: subscription, resourceGroup: cluster.Properties.NodeResourceGroup})
}

// search looks in resource groups, or in the whole subscription where a scope names none.
func (p *Provider) search(ctx context.Context, name string, scopes ...scope) ([]cloud.GroupID, error) {
	var found []cloud.GroupID
	for _, at := range scopes {
		s, err := p.connect(at.subscription)
		if err != nil {
			return nil, err
		}
		var sets []*armcompute.VirtualMachineScaleSet
		if at.resourceGroup != "" {
			sets, err = s.listSets(ctx, at.resourceGroup)
		} else {
			sets, err = collect(ctx, s.sets.NewListAllPager(nil),
				func(page armcompute.VirtualMachineScaleSetsClientListAllResponse) []*armcompute.VirtualMachineScaleSet {
					return page.Value
				})
		}
		if err != nil && !missing(err) {
			return nil, p.explain(ctx, err)
		}
		for _, set := range sets {
			names := []string{value(set.ID), value(set.Name), tag(set.Tags, poolTag)}
			if name != "" && slices.Contains(convert(names, strings.ToLower), name) {
				found = append(found, groupID(set.ID))
			}
		}
	}
	slices.Sort(found)
	return found, nil
}
