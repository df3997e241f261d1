package aws

import (
	"context"
	"fmt"
	"regexp"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/ebb-project/ebb/internal/cloud"
)

var (
	providerIDPattern = regexp.MustCompile(`^(?:aws://(?:.*/)?)?(i-[0-9a-z]+)$`)
	// The region leads the name of a zone, local zones such as us-west-2-lax-1a included.
	zonePattern = regexp.MustCompile(`^aws://[^/]*/([a-z]+(?:-[a-z]+)+-\d+)[a-z-]`)
	arnPattern  = regexp.MustCompile(`^arn:[a-z-]+:autoscaling:([a-z0-9-]+):\d+:autoScalingGroup:[^:]*:autoScalingGroupName/(.+)$`)
)

// group addresses one Auto Scaling group.
type group struct {
	*region
	id   cloud.GroupID
	name string
}

// Key implements cloud.Provider. The key is the instance id.
func (p *Provider) Key(providerID string) (cloud.MachineKey, bool) {
	key := capture(providerIDPattern, providerID)
	return cloud.MachineKey(key), key != ""
}

// Owns implements cloud.Provider.
func (p *Provider) Owns(id cloud.GroupID) bool { return arnPattern.MatchString(string(id)) }

func parseARN(id cloud.GroupID) (region, name string, ok bool) {
	parts := arnPattern.FindStringSubmatch(string(id))
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}

func (p *Provider) open(ctx context.Context, id cloud.GroupID) (*group, error) {
	regionName, name, ok := parseARN(id)
	if !ok {
		return nil, fmt.Errorf("%w: %q is not the ARN of an Auto Scaling group", cloud.ErrNotFound, id)
	}
	r, err := p.connect(ctx, regionName)
	if err != nil {
		return nil, err
	}
	return &group{r, id, name}, nil
}

func groupID(asg scaling.AutoScalingGroup) cloud.GroupID {
	return cloud.GroupID(sdk.ToString(asg.AutoScalingGroupARN))
}

// capture returns the pattern's first group, or nothing if it does not match.
func capture(pattern *regexp.Regexp, text string) string {
	if parts := pattern.FindStringSubmatch(text); parts != nil {
		return parts[1]
	}
	return ""
}

func instanceIDs(machines []cloud.MachineRef) []string {
	var ids []string
	seen := map[string]bool{}
	for _, m := range machines {
		if !seen[m.ID] {
			seen[m.ID] = true
			ids = append(ids, m.ID)
		}
	}
	return ids
}
