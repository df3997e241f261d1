package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"

	"github.com/ebb-project/ebb/activities"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/operation"
	"github.com/ebb-project/ebb/workflows"
)

// steering is a signal, the state in which it makes sense, and the entry that confirms it.
type steering struct {
	signal    string
	from      operation.State
	confirmed operation.EntryType
	// done is the state in which the signal has nothing left to do.
	done    operation.State
	outcome string
}

var (
	approving = steering{workflows.SignalApprove, operation.AwaitingApproval, operation.EntryApproved, operation.Running, "is approved"}
	pausing   = steering{workflows.SignalPause, operation.Running, operation.EntryPaused, operation.Paused, "is paused: no pod is evicted and no machine removed until `ebb resume`; its deadline still runs"}
	resuming  = steering{workflows.SignalResume, operation.Paused, operation.EntryResumed, operation.Running, "is running"}
)

type steerFunc func(s *session, ctx context.Context, op *record) error

// steerCommand takes one id or, where all is given, --all instead.
func (a *app) steerCommand(cmd *cobra.Command, one steerFunc, allUsage string, all func(*session, context.Context) error) *cobra.Command {
	every := new(bool)
	if all != nil {
		cmd.Flags().BoolVar(every, "all", false, allUsage)
	}
	cmd.ValidArgsFunction = a.complete(runningIDs)
	cmd.RunE = run(a.session(func(ctx context.Context, s *session, args []string) error {
		if *every && len(args) == 0 {
			return all(s, ctx)
		}
		if *every || len(args) != 1 {
			return usagef("usage: ebb %s", cmd.Use)
		}
		op, err := s.named(ctx, args[0])
		if err != nil {
			return err
		}
		return one(s, ctx, op)
	}))
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use: "approve ID", Short: "Approve the plan of an operation that is waiting",
		Example: "  ebb status scale-web-7k2f\n  ebb approve scale-web-7k2f",
	}, approving.send, "", nil)
}

func (a *app) pauseCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use: "pause ID", Short: "Stop evicting and removing, and keep everything as it is",
		Example: "  ebb pause scale-web-7k2f",
	}, pausing.send, "", nil)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use: "resume ID | --all", Short: "Let a paused operation go on",
		Example: "  ebb resume scale-web-7k2f\n  ebb resume --all",
	}, resuming.send, "restart the schedules that cancel --all paused", (*session).resumeAll)
}

func (a *app) cancelCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use: "cancel ID | --all", Short: "Stop an operation and roll back what is unfinished",
		Example: "  ebb cancel scale-web-7k2f\n\n  # Stop everything on this cluster\n  ebb cancel --all",
	}, (*session).cancelOne, "cancel every operation on the cluster, and pause its scale and consolidate schedules", (*session).cancelAll)
}

func (how steering) send(s *session, ctx context.Context, op *record) error {
	id := op.Result.ID
	if op.Result.Plan == nil && s.trouble(ctx, op) == "" {
		// Until it has planned, an operation has not decided whether to ask.
		if err := s.follow(ctx, op, func(e operation.Entry) bool {
			return e.Type == operation.EntryAwaiting || e.Type == operation.EntryApproved
		}); err != nil {
			return err
		}
	}
	// A pause that no worker has seen yet leaves the state as running, and a resume must still undo it.
	withdrawsPause := how == resuming && op.Result.State == operation.Running
	if op.Result.State != how.from && op.Result.State != how.done {
		return fmt.Errorf("cannot %s %s, whose state is %s", how.signal, id, op.Result.State)
	}
	if op.Result.State == how.from || withdrawsPause {
		if err := s.engine.Client.SignalWorkflow(ctx, id, op.run, how.signal, s.identityFor(ctx, op)); err != nil {
			return err
		}
	}
	if op.Result.State == how.from {
		if trouble := s.trouble(ctx, op); trouble != "" {
			return fmt.Errorf("the %s is recorded but not confirmed: %s", how.signal, trouble)
		}
		if err := s.follow(ctx, op, func(e operation.Entry) bool { return e.Type == how.confirmed }); err != nil {
			return err
		}
	}
	if op.Result.State.Final() {
		return fmt.Errorf("%s ended first, as %s", id, op.Result.State)
	}
	s.out.Notice(id + " " + how.outcome)
	for _, node := range op.Result.Nodes {
		if how == pausing && node.State == operation.NodeRemoving {
			s.out.Notice(node.Label() + " is empty, and the cloud may already have been told to remove it, which cannot be taken back")
		}
	}
	return nil
}

// identityFor does not let one cluster vouch for a person who steers another's operation.
func (s *session) identityFor(ctx context.Context, op *record) operation.Identity {
	by := s.identity(ctx)
	by.Verified = by.Verified && s.cluster.UID == op.request.Cluster
	return by
}

func (s *session) cancelOne(ctx context.Context, op *record) error {
	return s.cancel(ctx, []*record{op})
}

// cancel signals every operation before it waits for any rollback.
func (s *session) cancel(ctx context.Context, ops []*record) error {
	for _, op := range ops {
		err := s.engine.Client.SignalWorkflow(ctx, op.Result.ID, op.run, workflows.SignalCancel, s.identityFor(ctx, op))
		if err != nil && !errors.As(err, new(*serviceerror.NotFound)) {
			return err
		}
	}
	var failures []error
	for _, op := range ops {
		failures = append(failures, s.awaitRollback(ctx, op))
	}
	return errors.Join(failures...)
}

func (s *session) awaitRollback(ctx context.Context, op *record) error {
	if trouble := s.trouble(ctx, op); trouble != "" {
		if !s.canServe(op.queue) {
			return fmt.Errorf("the cancel of %s is recorded but not confirmed: %s", op.Result.ID, trouble)
		}
		if err := s.serve(op.queue); err != nil {
			return err
		}
	}
	if err := s.follow(ctx, op, func(operation.Entry) bool { return false }); err != nil {
		return err
	}
	s.out.Result(op.Result, time.Now())
	if len(op.Result.Leftovers) > 0 {
		return fmt.Errorf("%s could not undo everything", op.Result.ID)
	}
	return nil
}

// cancelAll pauses the schedules first, so that none starts another operation meanwhile.
func (s *session) cancelAll(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	pauseErr := s.pauseSchedules(ctx)
	locks, locksErr := s.locks(ctx)
	running, err := s.find(ctx, onlyRunning, 0)
	if err != nil {
		return err
	}
	running = slices.DeleteFunc(running, func(op *record) bool {
		holdsLock := slices.ContainsFunc(locks.Holders, func(h mark.Holder) bool { return h.Run == op.run })
		sameCluster := locks.Cluster != "" && op.request.Cluster == locks.Cluster
		return !holdsLock && !sameCluster && op.queue != s.queue() && !s.canServe(op.queue)
	})
	if len(running) == 0 {
		s.out.Notice("no operation of this engine is running")
	}
	failures := []error{pauseErr, locksErr, s.cancel(ctx, running)}
	for _, holder := range locks.Holders {
		if _, err := s.read(ctx, holder.Operation, holder.Run); err != nil {
			failures = append(failures, fmt.Errorf("%s holds a lock but belongs to another engine, which this command cannot reach: cancel it where it was started", holder.Operation))
		}
	}
	return errors.Join(failures...)
}

// locks gives up soon, since the cancels wait for it.
func (s *session) locks(ctx context.Context) (activities.Locks, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	answer, err := s.inspect(ctx, activities.Question{Locks: true})
	if err != nil {
		err = fmt.Errorf("could not look for other operations on the cluster: %s", activities.Message(err))
	}
	return answer.Locks, err
}

func (s *session) resumeAll(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	return s.resumeSchedules(ctx)
}
