package azure

import (
	"context"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"golang.org/x/time/rate"

	"github.com/ebb-project/ebb/internal/cloud"
)

// operation follows a long operation that this process began. It only makes the news come sooner
// and with a cause: a process without it learns the outcome from the state of the VMs.
type operation struct {
	done   func() bool
	poll   func(context.Context) (*http.Response, error)
	result func(context.Context) error

	polls    *rate.Limiter
	nextPoll time.Time
}

func started[T any](poller *runtime.Poller[T], err error) (*operation, error) {
	if err != nil {
		return nil, err
	}
	return &operation{
		done: poller.Done,
		poll: poller.Poll,
		result: func(ctx context.Context) error {
			_, err := poller.Result(ctx)
			return err
		},
		polls: rate.NewLimiter(rate.Every(time.Minute/15), 40),
	}, nil
}

// check polls if a poll is due. A failure is the operation's own; a poll that fails ends the
// following with none.
func (o *operation) check(ctx context.Context) (ended bool, failure error) {
	if !o.done() {
		if time.Now().Before(o.nextPoll) || !o.polls.Allow() {
			return false, nil
		}
		response, err := o.poll(ctx)
		if err != nil {
			return true, nil
		}
		if o.nextPoll = cloud.RetryAfter(response); !o.done() {
			return false, nil
		}
	}
	return true, o.result(ctx)
}
