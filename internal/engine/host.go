package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"golang.org/x/time/rate"
)

// host is the Temporal server, running in this process.
type host struct {
	dir         stateDir
	ports       servicePorts
	log         *serverLog
	diskNotices rate.Sometimes
	// database is a second, read-only connection, for watching the server's own queues.
	database *sql.DB

	core            temporal.Server
	schedulesWanted chan struct{}
	scheduler       sync.WaitGroup

	stopping      context.Context
	beginStopping context.CancelFunc
}

// startHost needs the host lock to be held.
func startHost(dir stateDir, options Options) (_ *host, err error) {
	if err := dir.ensureDatabase(options.SearchAttributes); err != nil {
		return nil, err
	}
	if _, err := dir.renewedCertificate(time.Now()); err != nil {
		return nil, err
	}
	h := &host{dir: dir, diskNotices: rate.Sometimes{Interval: time.Minute}, schedulesWanted: make(chan struct{}, 1)}
	if h.ports, err = dir.choosePorts(); err != nil {
		return nil, err
	}
	if h.database, err = dir.openReadOnly(); err != nil {
		return nil, err
	}
	h.log = newServerLog(dir, options.Notice)
	h.stopping, h.beginStopping = context.WithCancel(context.Background())

	h.core, err = h.startServices(primitives.FrontendService, primitives.HistoryService, primitives.MatchingService)
	if err != nil {
		h.beginStopping()
		return nil, errors.Join(fmt.Errorf("starting the server: %w", err), h.closeFiles())
	}
	h.scheduler.Go(func() {
		if err := h.runScheduler(); err != nil {
			options.Notice("schedules will not run: " + dir.explain(err).Error())
		}
	})
	return h, nil
}

func (h *host) startServices(services ...primitives.ServiceName) (temporal.Server, error) {
	server, err := temporal.NewServer(h.serverOptions(services)...)
	if err != nil {
		return nil, err
	}
	return server, server.Start()
}

func (h *host) stop() error {
	h.beginStopping()
	h.scheduler.Wait()
	return errors.Join(h.core.Stop(), h.closeFiles())
}

func (h *host) closeFiles() error {
	return errors.Join(h.database.Close(), h.log.close())
}
