package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// RetryAfter returns the time that a response asks to be left alone until, or the zero time.
func RetryAfter(response *http.Response) time.Time {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(value); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	at, _ := http.ParseTime(value)
	return at
}

// Gate holds requests back for as long as a cloud's Retry-After asked. Unlike an SDK's own
// back-off it outlives the call that was throttled, so a caller's retry honours it too.
type Gate struct {
	mu    sync.Mutex
	opens time.Time
}

// Note closes the gate if a refusal carries a Retry-After.
func (g *Gate) Note(response *http.Response) {
	if response == nil || response.StatusCode < http.StatusBadRequest {
		return
	}
	opens := RetryAfter(response)
	g.mu.Lock()
	defer g.mu.Unlock()
	if opens.After(g.opens) {
		g.opens = opens
	}
}

// longestWait keeps a rollback, or a person's command, from hanging in silence behind a long Retry-After.
const longestWait = time.Minute

var errThrottled = errors.New("the cloud is throttling")

// Wait returns when the gate is open, or fails at once if that is far off.
func (g *Gate) Wait(ctx context.Context) error {
	g.mu.Lock()
	opens := g.opens
	g.mu.Unlock()
	if time.Until(opens) > longestWait {
		return fmt.Errorf("%w, and asked for no more calls until %s", errThrottled, opens.UTC().Format(time.TimeOnly+" MST"))
	}
	return Sleep(ctx, time.Until(opens))
}
