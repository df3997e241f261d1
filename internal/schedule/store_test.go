package schedule

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	schedulepb "go.temporal.io/api/schedule/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// listing is a Temporal that can only list its schedules.
type listing struct {
	workflowservice.WorkflowServiceClient
	entries []*schedulepb.ScheduleListEntry
}

func (l listing) ListSchedules(context.Context, *workflowservice.ListSchedulesRequest, ...grpc.CallOption) (*workflowservice.ListSchedulesResponse, error) {
	return &workflowservice.ListSchedulesResponse{Schedules: l.entries}, nil
}

type listingClient struct {
	client.Client
	listing listing
}

func (c listingClient) WorkflowService() workflowservice.WorkflowServiceClient { return c.listing }

// Every command on schedules starts with a listing, the emergency stop included.
func TestZoneThatOnlyTheServerKnowsDoesNotStopAListing(t *testing.T) {
	due := time.Now().Add(time.Hour).UTC()
	store := Store{Queue: "queue", Client: listingClient{listing: listing{entries: []*schedulepb.ScheduleListEntry{{
		ScheduleId: "night@queue",
		Info: &schedulepb.ScheduleListInfo{
			Spec:              &schedulepb.ScheduleSpec{TimezoneName: "America/Newer_Than_This_Build"},
			FutureActionTimes: []*timestamppb.Timestamp{timestamppb.New(monday), timestamppb.New(due)},
		},
	}}}}}
	all, err := store.List(t.Context())
	require.NoError(t, err)
	require.Len(t, all, 1)
	require.Equal(t, []time.Time{due}, all[0].Next)
}
