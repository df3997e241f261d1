package soak

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
	"github.com/ebb-project/ebb/tests/soak/check"
)

// mutant is ebb with one safeguard cut out of its source. Its trial must then break a property.
type mutant struct {
	name                     string
	file, safeguard, without string
	trial                    trial
	breaks                   check.Property
}

var mutants = []mutant{
	{
		name: "no-floor", file: "internal/move/decide.go", safeguard: "w.floor = floor", without: "",
		trial: trial{shrink, loseReply, site{kubernetes, "evict", 0}}, breaks: check.Workloads,
	},
	{
		name: "no-last-verify", file: "activities/remove.go", safeguard: "judgement, group, err := a.judge(ctx, in.Batch, a.Mover.Look)",
		without: "var judgement Judgement; group, err := a.Clouds.Describe(ctx, in.Group)",
		trial:   trial{shrink, landPod, site{kubernetes, "exclude", 0}}, breaks: check.Machines,
	},
	{
		name: "no-node-deletion", file: "activities/remove.go", safeguard: "a.bury(ctx, in, leavers)", without: "nil",
		trial: trial{shrink, loseReply, site{aws, terminate, 0}}, breaks: check.Leftovers,
	},
	{
		name: "blind-retry", file: "internal/cloud/aws/remove.go", safeguard: ", sendOnce)", without: ")",
		trial: trial{shrink, loseReply, site{aws, terminate, 0}}, breaks: check.Outcome,
	},
}

func (m mutant) source(t *testing.T) (root, mutated string) {
	root, err := tools.Root()
	require.NoError(t, err)
	source, err := os.ReadFile(filepath.Join(root, m.file))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), m.safeguard), "%s should hold %q once", m.file, m.safeguard)
	return root, strings.Replace(string(source), m.safeguard, m.without, 1)
}

// build leaves the checkout as it is.
func (m mutant) build(t *testing.T) (binary string) {
	root, mutated := m.source(t)
	dir := t.TempDir()
	binary, file, overlay := filepath.Join(dir, "ebb"), filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.file): file}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	require.NoError(t, os.WriteFile(file, []byte(mutated), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-ldflags=-s", "-o", binary, ".")
	build.Dir = root
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

func TestMutantsMatchTheSource(t *testing.T) {
	for _, m := range mutants {
		m.source(t)
	}
}

// catchMutants opens its own sandboxes, because sandbox.New fails a test that breaks a promise.
func catchMutants(t *testing.T) {
	cluster, err := sandbox.StartCluster(t.Context())
	require.NoError(t, err)
	defer cluster.Stop()
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			binary := m.build(t)
			require.NoError(t, cluster.Wipe(t.Context()))
			s, err := cluster.Open(fleet.Options{})
			require.NoError(t, err)
			t.Cleanup(s.Close)
			violations := newRig(t, s, binary, asg).try(m.trial)
			t.Logf("the checker found: %v", violations)
			require.True(t, slices.ContainsFunc(violations, func(v check.Violation) bool { return v.Property == m.breaks }), "nothing under %q", m.breaks)
		})
	}
}
