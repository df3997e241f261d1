package fleet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/tests/sandbox/fleet"
)

// journal is a Host that notes its calls.
type journal chan string

func (j journal) Boot(id fleet.Identity) { j <- "boot " + id.NodeName }
func (j journal) Halt(node string)       { j <- "halt " + node }

func start(t *testing.T, host fleet.Host, spec fleet.GroupSpec) *fleet.Fleet {
	f := fleet.New(host, fleet.Platform{
		SelfHealing: true,
		Adopt:       func(g *fleet.Group) error { g.Zones = []string{"a", "b"}; return nil },
		Name:        func(_ *fleet.Group, m *fleet.Machine) { m.NodeName = fmt.Sprint("web-", m.Number) },
	}, fleet.Options{Boot: time.Millisecond, Stop: time.Millisecond})
	spec.Name = "web"
	require.NoError(t, f.AddGroup(spec))
	return f
}

func awaitEvents(t *testing.T, f *fleet.Fleet, want ...string) {
	t.Helper()
	var got []string
	require.Eventually(t, func() bool {
		got = nil
		for _, event := range f.Events() {
			if event.Fate != fleet.LaunchFailed {
				got = append(got, fmt.Sprint(event.Node, " ", event.Fate, " ", event.Cause))
			}
		}
		return len(got) >= len(want)
	}, time.Minute, 5*time.Millisecond)
	require.Equal(t, want, got)
}

func removeByID(f *fleet.Fleet, names ...string) {
	f.Do(func(s *fleet.Model) {
		for _, name := range names {
			s.Remove(s.Machine(name), fleet.ByID, true)
		}
	})
}

func TestTheHookSeesAMachineBeforeItsKubeletHalts(t *testing.T) {
	host := make(journal, 10)
	f := start(t, host, fleet.GroupSpec{Size: 1})
	f.BeforeOff(func(event fleet.Event) {
		m, _ := f.Machine(event.Node)
		host <- "check " + m.NodeName
	})
	require.NoError(t, f.Kill("web-1"))
	require.Equal(t, []string{"boot web-1", "check web-1", "halt web-1", "boot web-2"}, []string{<-host, <-host, <-host, <-host})
}

func TestAMachineThatNeverJoinsRunsNoKubelet(t *testing.T) {
	host := make(journal, 10)
	f := start(t, host, fleet.GroupSpec{})
	require.NoError(t, f.NeverJoin("web", 1))
	require.NoError(t, f.SetCount("web", 1))
	require.Eventually(t, func() bool { g, _ := f.Group("web"); return g.Count(fleet.Running) == 1 }, time.Minute, time.Millisecond)
	require.NoError(t, f.SetCount("web", 2))
	require.Equal(t, "boot web-2", <-host)
}

func TestALateLaunchKillsTheOldestUnprotectedMachine(t *testing.T) {
	f := start(t, nil, fleet.GroupSpec{Size: 2, Unmet: 5})
	require.NoError(t, f.Protect("web-1", true))
	require.NoError(t, f.LateLaunch("web", 1))
	require.NoError(t, f.SetCount("web", 2))
	require.True(t, slices.ContainsFunc(f.Events(), func(e fleet.Event) bool { return e.Shortage == fleet.NoCapacity }))
	awaitEvents(t, f, "web-3 launched by-count", "web-2 removed scale-in")
}

func TestUnevenZonesAreRebalancedByLaunchingFirst(t *testing.T) {
	t.Parallel()
	f := start(t, nil, fleet.GroupSpec{Size: 4})
	removeByID(f, "web-1", "web-3")
	awaitEvents(t, f, "web-1 removed by-id", "web-3 removed by-id", "web-5 launched rebalance", "web-2 removed rebalance")
}

func TestAnOutsideScalerReplacesEachRemoval(t *testing.T) {
	t.Parallel()
	f := start(t, nil, fleet.GroupSpec{Size: 2})
	require.NoError(t, f.SetScaler("web", true))
	removeByID(f, "web-1")
	awaitEvents(t, f, "web-1 removed by-id", "web-3 launched by-count")
}
