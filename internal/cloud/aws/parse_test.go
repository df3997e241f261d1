package aws

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/internal/cloud"
)

func TestAZoneGivesItsRegion(t *testing.T) {
	for zone, region := range map[string]string{
		"us-east-1a": "us-east-1", "us-gov-west-1b": "us-gov-west-1", "us-west-2-lax-1a": "us-west-2", "": "",
	} {
		require.Equal(t, region, capture(zonePattern, "aws:///"+zone+"/i-0abc"))
	}
}

func FuzzAKeyIsTheLastSegmentOfAProviderID(f *testing.F) {
	for _, providerID := range []string{"aws:///us-east-1a/i-0abc", "aws:////i-0abc", "i-0abc", "aws:///us-east-1a/i-0abc/fargate-ip-10-0-0-1", "kind://i-0abc"} {
		f.Add(providerID)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		key, ok := New(nil).Key(providerID)
		if !ok {
			require.Empty(t, key)
			return
		}
		require.EqualValues(t, providerID[strings.LastIndex(providerID, "/")+1:], key)
		// The key goes into an EC2 filter, where these are wildcards.
		require.False(t, strings.ContainsAny(string(key), `*?\`))
		again, _ := New(nil).Key(string(key))
		require.Equal(t, key, again)
	})
}

func FuzzAnyGroupNameSurvivesItsARN(f *testing.F) {
	for _, name := range []string{"web", "team a/web (old)", "x:autoScalingGroupName/other"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || strings.Contains(name, "\n") {
			t.Skip("no group has such a name")
		}
		region, parsed, ok := parseARN(cloud.GroupID("arn:aws-cn:autoscaling:cn-north-1:123456789012:autoScalingGroup:0a-1b:autoScalingGroupName/" + name))
		require.True(t, ok)
		require.Equal(t, "cn-north-1", region)
		require.Equal(t, name, parsed)
	})
}

func FuzzAnErrorIsJudgedByItsCode(f *testing.F) {
	f.Add("SignatureDoesNotMatch", "The canonical string was x-amz-security-token:secret")
	f.Add("Throttling", "AccessDenied")
	f.Add("InvalidParameterValue", "Throttling: not in InService")
	f.Fuzz(func(t *testing.T, code, message string) {
		if code == "ValidationError" {
			t.Skip("this one code stands for many causes")
		}
		explain := func(message string) error {
			return New(nil).explain(t.Context(), &smithy.GenericAPIError{Code: code, Message: message})
		}
		bare, full := explain(""), explain(message)
		require.Equal(t, cloud.Permanent(bare), cloud.Permanent(full))
		if errors.Is(full, cloud.ErrAccess) {
			require.EqualError(t, full, bare.Error(), "the message may quote a credential")
		}
	})
}
