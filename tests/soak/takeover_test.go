package soak

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fault"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
	"github.com/ebb-project/ebb/tests/soak/check"
)

// measureTakeover reports what the death of the busy one of two workers costs a shrink. No time fails it.
func measureTakeover(t *testing.T) {
	for _, action := range []string{"cordon", "evict", "delete-node"} {
		t.Run(action, func(t *testing.T) {
			var spared, killed time.Duration
			t.Run("spared", func(t *testing.T) { spared = timeFrom(t, action, false) })
			t.Run("killed", func(t *testing.T) { killed = timeFrom(t, action, true) })
			if spared > 0 && killed > 0 {
				t.Logf("a kill at %s delays the operation by %.1f s (%.1f s to its end, against %.1f s)", action, (killed - spared).Seconds(), killed.Seconds(), spared.Seconds())
			}
		})
	}
}

// timeFrom times a shrink on two workers from the first request with an action to the command's exit.
func timeFrom(t *testing.T, action string, kill bool) time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	binary, err := tools.Ebb()
	require.NoError(t, err)
	r := newRig(t, sandbox.New(t), binary, asg)
	defer r.useTemporal(ctx)()
	// A proxy for each worker shows which of them is busy.
	var workers [2]*tools.Process
	var traps [2]*fault.Trap
	for i := range workers {
		via := startProxy(t, r.Cluster)
		traps[i] = via.faults.Add(fault.Rule{Action: action, Kind: fault.HoldBefore})
		workers[i] = r.startWorker(ctx, via)
	}
	command, busy := r.start(ctx, r.proxy, shrink.command()...), 0
	select {
	case <-traps[0].Reached():
	case <-traps[1].Reached():
		busy = 1
	case <-command.Done:
		t.Fatalf("neither worker reached %s", action)
	}
	began := time.Now()
	if kill {
		workers[busy].Kill()
	} else {
		traps[busy].Release()
	}
	traps[1-busy].Release()
	<-command.Done
	took := time.Since(began)
	require.Empty(t, check.Judge(r.evidence(ctx, shrink, 0)))
	return took
}
