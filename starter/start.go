package starter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/report"
	"github.com/ebb-project/ebb/operation"
	"github.com/ebb-project/ebb/worker"
	"github.com/ebb-project/ebb/workflows"
)

// operate is every operation command: it starts the operation or attaches to it, and follows it to its end.
func (a *app) operate(ctx context.Context, in invocation) error {
	return a.session(func(ctx context.Context, s *session, _ []string) error {
		if in.dryRun {
			return s.dryRun(ctx, in.request)
		}
		if !in.request.Approved && !in.detach && !a.interactive && in.request.Kind != operation.Drain {
			return usagef("%s needs approval, and there is no terminal to ask on: add --yes, --detach or --dry-run", in.request.Kind)
		}
		if err := s.connect(ctx); err != nil {
			return err
		}
		in.request = s.sign(ctx, in.request)
		op, err := s.startOrAttach(ctx, in)
		if err != nil {
			return err
		}
		if in.detach {
			return s.detach(ctx, op, in.request)
		}
		return s.drive(ctx, op, in.request)
	})(ctx, nil)
}

// sign binds a request to the cluster and says who asks.
func (s *session) sign(ctx context.Context, request operation.Request) operation.Request {
	request.By = s.identity(ctx)
	if s.cluster != nil {
		request.Cluster = s.cluster.UID
	}
	return request
}

func (s *session) dryRun(ctx context.Context, request operation.Request) error {
	if request.Kind == operation.Reconcile {
		// Only the engine knows which of its operations have ended.
		if err := s.openEngineIfAny(ctx); err != nil {
			return err
		}
	}
	answer, err := s.inspect(ctx, activities.Question{DryRun: &request})
	if err != nil {
		return err
	}
	result := operation.NewResult("")
	result.Apply(operation.Entry{Type: operation.EntryRequested, Request: &request})
	result.Apply(operation.Entry{Type: operation.EntryPlanned, Plan: &answer.Plan})
	result.State, result.Message = operation.Planned, answer.Plan.Idle
	if len(result.Blockers) > 0 {
		result.State = operation.Refused
	}
	if err := show(s.app, result, s.out.Plan); err != nil {
		return err
	}
	return exitFor(result)
}

func (s *session) startOrAttach(ctx context.Context, in invocation) (*record, error) {
	earlier, err := s.earlier(ctx, in)
	switch {
	case err != nil:
		return nil, err
	case earlier == nil:
		return s.start(ctx, in)
	case earlier.Result.State.Final():
		s.errs.Notice(earlier.Result.ID + " has already succeeded; this is its result")
		return earlier, nil
	}
	s.errs.Notice("attaching to " + earlier.Result.ID + ", which is under way")
	served, err := s.engine.Served(ctx, earlier.queue)
	switch {
	case err != nil:
		return nil, err
	case s.canServe(earlier.queue) && !in.detach:
		return earlier, s.serve(earlier.queue)
	case !served:
		return nil, s.noWorker()
	}
	return earlier, nil
}

// earlier finds the operation that the command repeats, if it must not be started anew.
func (s *session) earlier(ctx context.Context, in invocation) (*record, error) {
	if in.id == "" {
		return s.interrupted(ctx, in.request)
	}
	op, err := s.read(ctx, in.id, "")
	if errors.As(err, new(*serviceerror.NotFound)) || (err == nil && op.Result.State.Final() && op.Result.State != operation.Succeeded) {
		return nil, nil
	}
	if err == nil && !sameSubject(op.request, in.request) {
		return nil, usagef("the id %s belongs to another operation (%s): choose another --id", in.id, op.Result.Summary)
	}
	return op, err
}

// interrupted finds a running operation that asked for the same, unless another command is running it.
func (s *session) interrupted(ctx context.Context, request operation.Request) (*record, error) {
	running, err := s.find(ctx, onlyRunning, 0)
	if err != nil {
		return nil, err
	}
	for _, op := range running {
		if op.Result.Schedule != "" || !sameWork(op.request, request) {
			continue
		}
		if op.queue == s.queue() {
			return op, nil
		}
		if served, err := s.engine.Served(ctx, op.queue); err != nil || (!served && s.canServe(op.queue)) {
			return op, err
		}
	}
	return nil, nil
}

func sameSubject(a, b operation.Request) bool {
	return a.Summary() == b.Summary() && a.Cluster == b.Cluster && a.Mode == b.Mode && a.Replace == b.Replace &&
		slices.Equal(a.Nodes, b.Nodes) && slices.Equal(a.Pools, b.Pools)
}

func sameWork(a, b operation.Request) bool {
	return sameSubject(a, b) && slices.Equal(a.Allow, b.Allow) && reflect.DeepEqual(a.Drain, b.Drain) &&
		reflect.DeepEqual(a.MaxRemove, b.MaxRemove) && a.Min == b.Min && a.Headroom == b.Headroom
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
	case in.detach:
		return nil, exitError{exitRefused, fmt.Errorf("--detach needs a worker, and %w", s.noWorker())}
	case !s.engine.Embedded || s.cluster == nil:
		return nil, s.noWorker()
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

func (s *session) detach(ctx context.Context, op *record, request operation.Request) error {
	op, err := s.read(ctx, op.Result.ID, op.run)
	if err != nil {
		return err
	}
	next := "follow it with `ebb status " + op.Result.ID + " --watch`"
	if !request.Approved && request.Kind != operation.Drain {
		next = "see its plan with `ebb status " + op.Result.ID + "`, and let it go on with `ebb approve " + op.Result.ID + "`"
	}
	s.errs.Notice(next)
	return show(s.app, op.Result, func(r operation.Result) { s.out.Notice(r.ID) })
}
