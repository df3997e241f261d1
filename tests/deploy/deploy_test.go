//go:build external

// Package deploy checks the Helm chart and the compose file. tests/external runs what they describe.
package deploy

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// try runs a program in the checkout, with none of the user's settings or credentials but env.
func try(t *testing.T, env []string, program string, args ...string) (stdout, stderr string, err error) {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = root
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...)
	var out, errOut strings.Builder
	command.Stdout, command.Stderr = &out, &errOut
	err = command.Run()
	return out.String(), errOut.String(), err
}

func run(t *testing.T, env []string, program string, args ...string) string {
	stdout, stderr, err := try(t, env, program, args...)
	require.NoError(t, err, "%s%s", stdout, stderr)
	return stdout
}
