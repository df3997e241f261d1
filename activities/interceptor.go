package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/pool"
	"github.com/ebb-project/ebb/operation"
)

// The types of error that are not retried.
const (
	// ErrTypeInvalid is a request that names nothing.
	ErrTypeInvalid = "Invalid"
	// ErrTypeFatal is any other error that a retry cannot cure.
	ErrTypeFatal = "Fatal"
)

// HeartbeatEvery also bounds how long a pause or a cancel takes to reach a running step.
const HeartbeatEvery = 500 * time.Millisecond

// Interceptor gives every activity its heartbeat, its cluster check and its error types.
func (a *Activities) Interceptor() interceptor.WorkerInterceptor {
	return &supervisor{cluster: a.Cluster.UID}
}

type supervisor struct {
	interceptor.WorkerInterceptorBase
	cluster string
	// running holds a channel for each activity under way, closed when it returns.
	running sync.Map
}

func (s *supervisor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &supervised{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, supervisor: s}
}

type supervised struct {
	interceptor.ActivityInboundInterceptorBase
	*supervisor
}

type progressKey struct{}

func (s *supervised) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	var step Step
	if input, ok := in.Args[0].(interface{ step() Step }); ok {
		step = input.step()
	}
	if step.Cluster != "" && step.Cluster != s.cluster {
		// A retry may reach the right worker.
		return nil, fmt.Errorf("this worker serves cluster %s, and the operation is for cluster %s", s.cluster, step.Cluster)
	}
	var progress atomic.Pointer[operation.Progress]
	progress.Store(&operation.Progress{})
	defer beat(ctx, &progress)()

	info := activity.GetInfo(ctx)
	defer s.alone(info.WorkflowExecution.ID + "/" + info.ActivityID)()
	// A reset in Temporal repeats steps as first attempts, in a run that is not the holder's.
	if info.Attempt > 1 || (step.Holder.Run != "" && step.Holder.Run != info.WorkflowExecution.RunID) {
		ctx = cloud.AsRepeat(ctx)
	}
	result, err := s.Next.ExecuteActivity(context.WithValue(ctx, progressKey{}, &progress), in)
	if err != nil && ctx.Err() != nil {
		if cause := context.Cause(ctx); !temporal.IsCanceledError(cause) {
			return nil, interrupted(ctx, cause)
		}
		return nil, temporal.NewCanceledError(progress.Load())
	}
	return result, classify(err)
}

// interrupted is a retryable error. It is benign, and so not logged as a fault, if the worker or the workflow has ended.
func interrupted(ctx context.Context, cause error) error {
	benign := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign}
	select {
	case <-activity.GetWorkerStopChannel(ctx):
		return temporal.NewApplicationErrorWithOptions("its worker stopped", "", benign)
	default:
	}
	if errors.As(cause, new(*serviceerror.NotFound)) {
		return temporal.NewApplicationErrorWithOptions("Temporal no longer waits for this attempt", "", benign)
	}
	return temporal.NewApplicationError("the step lost touch with Temporal: "+cause.Error(), "")
}

// alone waits out an earlier attempt that Temporal gave up on but that still runs in this process.
func (s *supervisor) alone(activity string) (leave func()) {
	mine := make(chan struct{})
	if earlier, found := s.running.Swap(activity, mine); found {
		<-earlier.(chan struct{})
	}
	return func() {
		s.running.CompareAndDelete(activity, mine)
		close(mine)
	}
}

func beat(ctx context.Context, progress *atomic.Pointer[operation.Progress]) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		for cloud.Sleep(beating, HeartbeatEvery/2) == nil {
			activity.RecordHeartbeat(ctx, progress.Load())
		}
	}()
	return stop
}

// tell sets what the next heartbeats say.
func tell(ctx context.Context, progress operation.Progress) {
	if current, ok := ctx.Value(progressKey{}).(*atomic.Pointer[operation.Progress]); ok {
		current.Store(&progress)
	}
}

func classify(err error) error {
	var unknownName pool.NameError
	switch {
	case errors.As(err, &unknownName):
		return temporal.NewNonRetryableApplicationError(err.Error(), ErrTypeInvalid, nil)
	case apierrors.IsForbidden(err):
		return temporal.NewNonRetryableApplicationError(err.Error()+"; `ebb doctor` lists the permissions that are missing", ErrTypeFatal, nil)
	case cloud.Permanent(err), errors.Is(err, kube.ErrLockLost), errors.Is(err, kube.ErrNodeTaken):
		return temporal.NewNonRetryableApplicationError(err.Error(), ErrTypeFatal, nil)
	case err != nil:
		// The text already holds the chain of causes.
		return temporal.NewApplicationError(err.Error(), "")
	}
	return nil
}

// Message is a step's error as a person should read it, without Temporal's wrapping.
func Message(err error) string {
	var step *temporal.ApplicationError
	if errors.As(err, &step) {
		return step.Message()
	}
	return err.Error()
}
