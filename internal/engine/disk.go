package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
)

// diskFull is the heart of diskError, by which it is recognised after a trip through gRPC.
const diskFull = "the disk is full or failing"

func (d stateDir) diskError() error {
	return fmt.Errorf("cannot write to %s: %s; what was recorded is safe, so free some space and repeat the command", d, diskFull)
}

func isDiskFailure(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) ||
		mentionsFailedWrite(err.Error()) || strings.Contains(err.Error(), diskFull)
}

// mentionsFailedWrite goes by SQLite's words because the server flattens the errors that it passes on.
func mentionsFailedWrite(text string) bool {
	return strings.Contains(text, "database or disk is full (") || strings.Contains(text, "disk I/O error (")
}

// diskAlarm tells the calls in progress that a write has failed.
type diskAlarm struct {
	mu    sync.Mutex
	armed context.Context
	sound context.CancelFunc
}

// next returns a context that ends at the next failure.
func (a *diskAlarm) next() context.Context {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.armed == nil || a.armed.Err() != nil {
		a.armed, a.sound = context.WithCancel(context.Background())
	}
	return a.armed
}

func (a *diskAlarm) raise() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sound != nil {
		a.sound()
	}
}
