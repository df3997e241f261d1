// Package activities holds an operation's side effects. Each may run twice, and reads before it writes.
// It is not part of the Go API that ebb offers.
package activities

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/mark"
	"github.com/ebb-project/ebb/internal/move"
	"github.com/ebb-project/ebb/internal/pool"
)

// Activities are the steps of every operation on one cluster.
type Activities struct {
	Cluster *kube.Cluster
	Clouds  pool.Clouds
	Mover   *move.Mover
	// Temporal is nil when a read runs with no engine.
	Temporal client.Client
	// TemporalAddress and Pod tell which of the cluster's pods the operation itself needs.
	TemporalAddress string
	Pod             types.NamespacedName
}

// Step is the part of its input that every step of an operation has.
type Step struct {
	Holder mark.Holder `json:"holder"`
	// Cluster is the UID of the cluster that the operation is bound to.
	Cluster  string    `json:"cluster,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}

func (s Step) step() Step { return s }

// guard comes before anything destructive.
func (a *Activities) guard(ctx context.Context, step Step) error {
	if err := step.inTime(ctx); err != nil {
		return err
	}
	return a.Cluster.Renew(ctx, step.Holder, step.Holder.Lock)
}

// inTime covers a step resumed after the deadline, which may start before the workflow's timer has cancelled it.
func (s Step) inTime(ctx context.Context) error {
	if !s.Deadline.IsZero() && time.Now().After(s.Deadline) {
		<-ctx.Done()
	}
	return ctx.Err()
}

// frequentGuard is guard for a step that writes many times a second: it asks the cluster only now and then.
func (a *Activities) frequentGuard(step Step) func(context.Context) error {
	const trustFor = 5 * time.Second
	var mu sync.Mutex
	var checked time.Time
	return func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(checked) < trustFor {
			return step.inTime(ctx)
		}
		err := a.guard(ctx, step)
		if err == nil {
			checked = time.Now()
		}
		return err
	}
}
