package fleet

import (
	"slices"

	"github.com/ebb-project/ebb/tests/sandbox/fault"
)

// Cloud is a Fleet behind a running simulator.
type Cloud struct {
	*Fleet
	Faults *fault.Injector
	URL    string

	env  []string
	stop func()
}

// Serve joins a fleet to its server, which stop shuts down.
func (f *Fleet) Serve(faults *fault.Injector, url string, env []string, stop func()) *Cloud {
	return &Cloud{Fleet: f, Faults: faults, URL: url, env: env, stop: stop}
}

// Env returns the KEY=value pairs that point the cloud's SDK at the simulator and at nothing else.
func (c *Cloud) Env() []string { return slices.Clone(c.env) }

// Violations describes each thing that a client did which a careful one never would.
func (c *Cloud) Violations() (violations []string) {
	c.locked(func(s *Model) { violations = slices.Concat(s.violations, c.Faults.Ignored()) })
	return violations
}

// Close stops the server and freezes the machines. The Host gets no call after it returns.
func (c *Cloud) Close() {
	c.Faults.Clear()
	c.stop()
	c.Do(func(*Model) { c.closed = true })
}
