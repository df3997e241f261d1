package starter

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/report"
	"github.com/ebb-project/ebb/operation"
	"github.com/ebb-project/ebb/workflows"
)

const (
	refreshEvery     = 250 * time.Millisecond
	checkWorkerEvery = 5 * time.Second
)

// events streams a run's history from its start, and goes on across outages of Temporal until ctx ends.
func (s *session) events(ctx context.Context, id, run string) (<-chan *historypb.HistoryEvent, <-chan error) {
	events, fatal := make(chan *historypb.HistoryEvent), make(chan error, 1)
	stream := func() error {
		for history := s.engine.Client.GetWorkflowHistory(ctx, id, run, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
			event, err := history.Next()
			if err != nil {
				return err
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
	go func() {
		fatal <- cloud.Poll(ctx, refreshEvery, 5*time.Second, func() (bool, error) {
			err := stream()
			if errors.As(err, new(*serviceerror.NotFound)) || errors.As(err, new(*serviceerror.FailedPrecondition)) || errors.As(err, new(*serviceerror.PermissionDenied)) {
				return true, err
			}
			return err == nil, nil
		})
	}()
	return events, fatal
}

// follow shows an operation's progress until it ends, or until next says so. next hears of each new entry.
func (s *session) follow(ctx context.Context, op *record, next func(operation.Entry) (enough bool)) error {
	if op.Result.State.Final() {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	view := s.errs.Follow()
	defer view.Close()
	events, fatal := s.events(ctx, op.Result.ID, op.run)
	refresh, checkWorker, trouble := time.Tick(refreshEvery), time.Tick(checkWorkerEvery), ""
	for {
		select {
		case err := <-fatal:
			return err
		case event := <-events:
			entry, err := op.apply(event)
			if err != nil {
				return err
			}
			if entry == nil {
				continue
			}
			view.Entry(*entry)
			if next(*entry) || op.Result.State.Final() {
				return nil
			}
		case <-refresh:
			brief, cancel := context.WithTimeout(ctx, time.Second)
			// A reading that fails is made again at the next tick.
			if result, err := s.live(brief, op); err == nil {
				view.Update(result, time.Now())
			}
			cancel()
		case <-checkWorker:
			if now := s.trouble(ctx, op); now != trouble && ctx.Err() == nil {
				if trouble = now; now != "" {
					view.Notice(now)
				}
			}
		}
	}
}

// trouble says why a running operation is not advancing, if the cause lies outside it.
func (s *session) trouble(ctx context.Context, op *record) string {
	if op.Result.State.Final() {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch served, err := s.engine.Served(ctx, op.queue); {
	case err != nil:
		return "cannot reach Temporal; still trying"
	case served:
		return ""
	case strings.Contains(op.queue, "/"):
		return fmt.Sprintf("no worker is polling, as its command was interrupted: repeat the command or start `ebb worker` to go on, or run `ebb cancel %s`", op.Result.ID)
	}
	return "no worker is polling, so it waits: start `ebb worker`"
}

// drive follows an operation as its owner: it shows the plan, gets approval, and turns Ctrl-C into a cancel.
func (s *session) drive(ctx context.Context, op *record, request operation.Request) error {
	id, run := op.Result.ID, op.run
	send := func(signal string) {
		if err := s.engine.Client.SignalWorkflow(s.insisted, id, run, signal, request.By); err != nil && s.insisted.Err() == nil {
			s.errs.Error(fmt.Errorf("could not %s %s: %w", signal, id, err))
		}
	}
	defer context.AfterFunc(ctx, func() {
		s.errs.Notice("cancelling and rolling back; a second Ctrl-C leaves at once")
		send(workflows.SignalCancel)
	})()

	// A person who is asked must see the plan, wherever the results go.
	plans := s.out
	if s.output == formatJSON || (s.interactive && !request.Approved && request.Kind != operation.Drain) {
		plans = s.errs
	}
	react := func(planned bool) {
		if planned {
			plans.Plan(op.Result)
		}
		if op.Result.State == operation.AwaitingApproval {
			go func() { send(s.decide(request)) }()
		}
	}
	react(op.Result.Plan != nil && !op.Result.State.Final())
	err := s.follow(s.insisted, op, func(entry operation.Entry) bool {
		if entry.Type == operation.EntryPlanned || entry.Type == operation.EntryAwaiting {
			react(entry.Type == operation.EntryPlanned)
		}
		return false
	})
	if s.insisted.Err() != nil {
		return exitError{exitFailed, fmt.Errorf("left %s unfinished: `ebb cancel %[1]s` resumes and finishes its rollback", id)}
	}
	if err != nil {
		return exitError{exitFailed, fmt.Errorf("lost sight of %s: %w", id, err)}
	}
	return s.conclude(op.Result)
}

// decide gives the signal that answers a request for approval.
func (s *session) decide(request operation.Request) string {
	if request.Approved {
		return workflows.SignalApprove
	}
	_, _ = fmt.Fprint(s.stderr, "Go ahead? [y/N] ")
	// End of input is a no, like any other answer.
	answer, _ := bufio.NewReader(s.stdin).ReadString('\n')
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return workflows.SignalApprove
	}
	return workflows.SignalCancel
}

// conclude prints a final result, and gives its exit code.
func (s *session) conclude(result operation.Result) error {
	neverBegan := result.Plan == nil && result.State != operation.Cancelled
	if neverBegan {
		s.errs.Error(errors.New(result.Message))
	}
	switch {
	case s.output == formatJSON:
		if err := report.JSON(s.stdout, result); err != nil {
			return err
		}
	case !neverBegan:
		s.out.Result(result, time.Now())
	}
	return exitFor(result)
}
