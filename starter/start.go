package starter

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/ebb-project/ebb/internal/report"
	"github.com/ebb-project/ebb/operation"
	"github.com/ebb-project/ebb/worker"
	"github.com/ebb-project/ebb/workflows"
)

// sign binds a request to the cluster and says who asks.
func (s *session) sign(ctx context.Context, request operation.Request) operation.Request {
	request.By = s.identity(ctx)
	if s.cluster != nil {
		request.Cluster = s.cluster.UID
	}
	return request
}

func (s *session) start(ctx context.Context, in invocation) (*record, error) {
	options := s.startOptions(ctx, in.request)
	if in.id != "" {
		options.ID = in.id
	}
	served, err := s.engine.Served(ctx, options.TaskQueue)
	switch {
	case err != nil:
		return nil, err
	case served:
	case in.detach || !s.engine.Embedded || s.cluster == nil:
		return nil, s.cannotRun(in)
	default:
		options.TaskQueue = worker.OwnQueue(s.cluster.UID, options.ID)
		if err := s.serve(options.TaskQueue); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Once the start is sent, a Ctrl-C must find the operation in order to cancel it.
	started, err := s.engine.Client.ExecuteWorkflow(s.insisted, options, workflows.Names[in.request.Kind], in.request)
	if err != nil {
		return nil, fmt.Errorf("starting the operation: %w", err)
	}
	return newRecord(started.GetID(), started.GetRunID()), nil
}

// cannotRun is the error of an invocation that needs a worker and has none.
func (s *session) cannotRun(in invocation) error {
	if in.detach {
		return exitError{exitRefused, fmt.Errorf("--detach needs a worker, and %w", s.noWorker())}
	}
	return s.noWorker()
}

// startOptions describe an operation to Temporal, for a command or a schedule.
func (s *session) startOptions(ctx context.Context, request operation.Request) client.StartWorkflowOptions {
	details := "Asked for by " + report.EscapeMarkdown(request.By.String())
	if request.Reason != "" {
		details += ": " + report.EscapeMarkdown(request.Reason)
	}
	summary := report.EscapeMarkdown(request.Summary())
	options := client.StartWorkflowOptions{
		ID:                    newID(string(request.Kind), slices.Concat(request.Pools, request.Nodes)...),
		TaskQueue:             s.queue(),
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
		// This is how long a task that a dying worker had begun waits for another.
		WorkflowTaskTimeout: 8 * time.Second,
		StaticSummary:       strings.ToValidUTF8(summary[:min(len(summary), 200)], ""),
		StaticDetails:       details,
	}
	if s.engine.HasSearchAttributes(ctx) {
		options.TypedSearchAttributes = temporal.NewSearchAttributes(temporal.NewSearchAttributeKeyKeyword(workflows.AttributeKind).ValueSet(string(request.Kind)))
	}
	return options
}

var unfitForID = regexp.MustCompile(`[^A-Za-z0-9]+`)

// newID is such as scale-web-7k2fq3.
func newID(kind string, subjects ...string) string {
	words := []string{kind}
	if len(subjects) > 0 {
		subject := strings.Trim(unfitForID.ReplaceAllString(subjects[0][strings.LastIndex(subjects[0], "/")+1:], "-"), "-")
		words = append(words, subject[:min(len(subject), 40)])
	}
	return strings.Join(append(words, strings.ToLower(rand.Text()[:6])), "-")
}
