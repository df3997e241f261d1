// Package fault is HTTP middleware that records requests and makes chosen ones go wrong.
package fault

import (
	"cmp"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Class names what an action does, so that one rule can serve every cloud.
type Class string

// The classes of action. Token requests are matched only by name, never by "*" or "write".
const (
	Read   Class = "read"
	Delete Class = "delete"
	Stop   Class = "stop"
	Start  Class = "start"
	Resize Class = "resize"
	Other  Class = "other"
	Token  Class = "token"
)

// Request is the server's own description of a request.
type Request struct {
	Action    string
	Class     Class
	LaterPage bool
	// Detail tells apart requests of one action: a path or the parameters.
	Detail string
}

// Writes reports whether the request could change anything.
func (r Request) Writes() bool { return r.Class != Token && r.Class != Read }

func (r Request) matches(pattern string) bool {
	switch pattern {
	case "*":
		return r.Class != Token
	case "write":
		return r.Writes()
	}
	return pattern == r.Action || pattern == string(r.Class)
}

// Kind is a way of going wrong.
type Kind string

// The kinds of fault.
const (
	Fail     Kind = "fail"
	Throttle Kind = "throttle"
	Deny     Kind = "deny"
	// FailPage fails only the second and later pages of a listing.
	FailPage Kind = "fail-page"
	// LoseReply applies the request, then cuts the connection.
	LoseReply Kind = "lose-reply"
	// HoldBefore waits for Release, and drops the request if its caller goes first.
	HoldBefore Kind = "hold-before"
	// HoldAfter applies the request and keeps the reply until Release.
	HoldAfter Kind = "hold-after"
)

// Rule says which requests go wrong, and how.
type Rule struct {
	// Action is an action's name, a Class, "write" or "*".
	Action string
	Kind   Kind
	// Skip matching requests pass first. Then Count of them are hit, or all if Count is 0.
	Skip, Count int
	// Status, Code and Message replace the server's usual error.
	Status        int
	Code, Message string
	// RetryAfter is rounded up to whole seconds, and is at least one.
	RetryAfter time.Duration
}

// Refusal is an error for the server to word in its own format. Code may be empty.
type Refusal struct {
	Kind          Kind
	Status        int
	Code, Message string
}

func (r Rule) refusal(action string) Refusal {
	status, message := http.StatusInternalServerError, "An internal error occurred."
	switch r.Kind {
	case Throttle:
		status, message = http.StatusTooManyRequests, "Rate exceeded"
	case Deny:
		status, message = http.StatusForbidden, "The caller is not authorized to perform "+action+"."
	}
	return Refusal{Kind: r.Kind, Status: cmp.Or(r.Status, status), Code: r.Code, Message: cmp.Or(r.Message, message)}
}

// Trap is a Rule in force.
type Trap struct {
	rule              Rule
	skipped           int
	hits              atomic.Int64
	reached, released chan struct{}
	reach, release    sync.Once
}

// Reached is closed at the first hit: after the request was applied, for the kinds that apply it.
func (t *Trap) Reached() <-chan struct{} { return t.reached }

// Hits counts the requests that the rule has caught.
func (t *Trap) Hits() int { return int(t.hits.Load()) }

// Release ends the rule and lets the requests that it holds go on.
func (t *Trap) Release() { t.release.Do(func() { close(t.released) }) }

func (t *Trap) markReached() { t.reach.Do(func() { close(t.reached) }) }

// catches is called under the Injector's lock.
func (t *Trap) catches(r Request) bool {
	select {
	case <-t.released:
		return false
	default:
	}
	spent := t.rule.Count > 0 && t.Hits() >= t.rule.Count
	if spent || !r.matches(t.rule.Action) || (t.rule.Kind == FailPage && !r.LaterPage) {
		return false
	}
	if t.skipped < t.rule.Skip {
		t.skipped++
		return false
	}
	t.hits.Add(1)
	return true
}

// hold reports whether the caller was still there at the release.
func (t *Trap) hold(r *http.Request) bool {
	t.markReached()
	select {
	case <-t.released:
	case <-r.Context().Done():
	}
	return r.Context().Err() == nil
}
