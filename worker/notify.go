package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ebb-project/ebb/internal/report"
	"github.com/ebb-project/ebb/operation"
)

// notifier posts outside the workflow, so a failing webhook holds nothing up, and its URL, a secret, enters no history.
type notifier struct {
	url    string
	log    *slog.Logger
	client *retryablehttp.Client
	posts  sync.WaitGroup
	// stopping ends the retries of a worker that is leaving.
	stopping context.Context
	stop     context.CancelFunc
}

func newNotifier(url string, log *slog.Logger) *notifier {
	n := &notifier{url: url, log: log, client: retryablehttp.NewClient()}
	n.client.Logger, n.client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	n.client.HTTPClient.Timeout = 10 * time.Second
	n.stopping, n.stop = context.WithCancel(context.Background())
	return n
}

func (n *notifier) entry(result operation.Result, entry operation.Entry) {
	// A schedule that finds nothing to do every ten minutes would drown the rest.
	routine := result.Schedule != "" && result.State == operation.Succeeded && result.Plan.Idle != ""
	if n.url == "" || routine || (entry.Type != operation.EntryAwaiting && entry.Type != operation.EntryEnded) {
		return
	}
	text := report.Slack(result)
	n.posts.Go(func() {
		err := n.post(text)
		if withURL := new(url.Error); errors.As(err, &withURL) {
			err = withURL.Err
		}
		if err != nil {
			n.log.Warn("could not post to the webhook", "operation", result.ID, "error", err)
		}
	})
}

func (n *notifier) post(text string) error {
	body, err := json.Marshal(map[string]string{"text": text})
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(n.stopping, http.MethodPost, n.url, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// flush gives posts under way a moment to finish.
func (n *notifier) flush() {
	defer time.AfterFunc(2*time.Second, n.stop).Stop()
	n.posts.Wait()
}
