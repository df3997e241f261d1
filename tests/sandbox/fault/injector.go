package fault

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Dialect is what the middleware must know of the server behind it.
type Dialect struct {
	Name func(*http.Request) Request
	// Refuse writes an error in the server's format. If it is nil, the error is plain text.
	Refuse func(http.ResponseWriter, *http.Request, Refusal)
}

// Call is one request received.
type Call struct {
	At time.Time
	Request
	// Status is 0 while the caller has had no reply.
	Status int
	Fault  Kind
}

// Injector holds the rules and the record of calls.
type Injector struct {
	actions []string

	mu        sync.Mutex
	traps     []*Trap
	calls     []Call
	notBefore map[Request]time.Time
	ignored   []string
}

// New returns an Injector with no rules, for a server that has these actions.
func New(actions ...string) *Injector {
	return &Injector{actions: actions, notBefore: map[Request]time.Time{}}
}

// Knows reports whether an action, written as in a Rule, is one that a request could match.
func (in *Injector) Knows(action string) bool {
	return slices.Contains(in.actions, action) || slices.Contains([]Class{"*", "write", Read, Delete, Stop, Start, Resize, Other, Token}, Class(action))
}

// Add puts a rule in force. Where several match a request, the oldest takes it.
func (in *Injector) Add(rule Rule) *Trap {
	trap := &Trap{rule: rule, reached: make(chan struct{}), released: make(chan struct{})}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.traps = append(in.traps, trap)
	return trap
}

// Clear releases every rule.
func (in *Injector) Clear() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, trap := range in.traps {
		trap.Release()
	}
	in.traps = nil
}

// Calls lists the requests received, oldest first.
func (in *Injector) Calls() []Call {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.calls)
}

// Count counts the requests that match an action, written as in a Rule.
func (in *Injector) Count(action string) int {
	return len(slices.DeleteFunc(in.Calls(), func(c Call) bool { return !c.matches(action) }))
}

// Ignored describes each throttled request that came again before its Retry-After was over.
func (in *Injector) Ignored() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.ignored)
}

// Wrap puts the Injector in front of a server.
func (in *Injector) Wrap(next http.Handler, dialect Dialect) http.Handler {
	if dialect.Refuse == nil {
		dialect.Refuse = func(w http.ResponseWriter, _ *http.Request, r Refusal) { http.Error(w, r.Message, r.Status) }
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := dialect.Name(r)
		index, trap := in.admit(request)
		w = &statusWriter{ResponseWriter: w, report: func(status int) { in.answered(index, status) }}
		if trap == nil {
			next.ServeHTTP(w, r)
			return
		}
		switch trap.rule.Kind {
		case HoldBefore:
			// net/http notices that a caller has gone only once the body has been read.
			body, err := io.ReadAll(r.Body)
			if err != nil || !trap.hold(r) {
				panic(http.ErrAbortHandler)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		case HoldAfter, LoseReply:
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, r)
			trap.markReached()
			if trap.rule.Kind == LoseReply || !trap.hold(r) {
				panic(http.ErrAbortHandler)
			}
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		case Throttle:
			in.askToWait(w, request, trap.rule.RetryAfter)
			fallthrough
		default:
			trap.markReached()
			dialect.Refuse(w, r, trap.rule.refusal(request.Action))
		}
	})
}

func (in *Injector) admit(request Request) (int, *Trap) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if early := time.Until(in.notBefore[request]); early > 0 {
		in.ignored = append(in.ignored, fmt.Sprintf("%s came %v before its Retry-After was over", request.Action, early))
	}
	index := len(in.calls)
	in.calls = append(in.calls, Call{At: time.Now(), Request: request})
	for _, trap := range in.traps {
		if trap.catches(request) {
			in.calls[index].Fault = trap.rule.Kind
			return index, trap
		}
	}
	return index, nil
}

func (in *Injector) answered(index, status int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.calls[index].Status == 0 {
		in.calls[index].Status = status
	}
}

func (in *Injector) askToWait(w http.ResponseWriter, request Request, wait time.Duration) {
	seconds := max(1, int(math.Ceil(wait.Seconds())))
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	in.mu.Lock()
	defer in.mu.Unlock()
	in.notBefore[request] = time.Now().Add(time.Duration(seconds) * time.Second)
}

type statusWriter struct {
	http.ResponseWriter
	report func(status int)
}

func (w *statusWriter) WriteHeader(status int) {
	w.report(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.report(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// Unwrap lets a reverse proxy flush a watch.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
