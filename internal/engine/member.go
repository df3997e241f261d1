package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

const (
	// pollInterval paces every wait on another process: a file lock sends no notice of its release.
	pollInterval = 25 * time.Millisecond
	// takeoverRetry is the pause after a failed attempt to take over.
	takeoverRetry = 5 * time.Second
)

// member is one process's part in the embedded engine. Two file locks, which the kernel releases
// when a process dies, order the members:
//
//   - The host holds the host lock. Every other member keeps trying for it.
//   - Members that will finish by themselves share the guests lock. A host takes it exclusively
//     to leave, which both waits for them and holds off newcomers until it has gone.
type member struct {
	dir        stateDir
	options    Options
	hostLock   *flock.Flock
	guestsLock *flock.Flock

	host *host // nil for a guest; belongs to standBy until standingBy is closed

	stopStandingBy context.CancelFunc
	standingBy     chan struct{}
	failed         context.Context // ends, with the cause, when a takeover fails
	fail           context.CancelCauseFunc
}

func join(ctx context.Context, dir stateDir, options Options) (*member, error) {
	if err := dir.makePrivate(); err != nil {
		return nil, err
	}
	if err := dir.checkFormat(); err != nil {
		return nil, err
	}
	m := &member{
		dir:        dir,
		options:    options,
		hostLock:   flock.New(dir.path(hostLockFile)),
		guestsLock: flock.New(dir.path(guestsLockFile)),
		standingBy: make(chan struct{}),
	}
	if !options.Resident {
		if _, err := m.guestsLock.TryRLockContext(ctx, pollInterval); err != nil {
			return nil, fmt.Errorf("waiting for the last host to leave: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	if err := m.hostIfVacant(); err != nil {
		return nil, errors.Join(err, m.guestsLock.Unlock())
	}

	m.failed, m.fail = context.WithCancelCause(context.Background())
	ctx, m.stopStandingBy = context.WithCancel(context.Background())
	go m.standBy(ctx)
	return m, nil
}

func (m *member) hostIfVacant() error {
	locked, err := m.hostLock.TryLock()
	if !locked {
		return err
	}
	if m.host, err = startHost(m.dir, m.options); err != nil {
		return errors.Join(err, m.hostLock.Unlock())
	}
	return nil
}

// standBy takes over when the host goes away.
func (m *member) standBy(ctx context.Context) {
	defer close(m.standingBy)
	for pause := pollInterval; m.host == nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = pollInterval
		if err := m.hostIfVacant(); err != nil {
			if m.failed.Err() == nil {
				m.options.Notice("cannot take over from the engine's last host: " + m.dir.explain(err).Error())
			}
			m.fail(err)
			pause = takeoverRetry
		}
	}
}

func (m *member) leave(ctx context.Context) error {
	m.stopStandingBy()
	<-m.standingBy
	err := m.guestsLock.Unlock()
	if m.host == nil {
		return err
	}
	err = errors.Join(err, m.awaitGuests(ctx), m.host.stop(), m.hostLock.Unlock(), m.guestsLock.Unlock())
	m.host = nil
	return err
}

func (m *member) awaitGuests(ctx context.Context) error {
	// A guest that is about to finish is not worth a line.
	notice := time.AfterFunc(time.Second, func() {
		m.options.Notice("waiting for other ebb commands that use this process's engine; if it ends, one of them takes over")
	})
	defer notice.Stop()
	if _, err := m.guestsLock.TryLockContext(ctx, pollInterval); ctx.Err() == nil {
		return err
	}
	return nil
}
