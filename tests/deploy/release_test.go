//go:build external

package deploy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

const version = "v0.0.0-test"

func release(t *testing.T, args ...string) {
	// The build needs the user's Go settings and caches.
	run(t, os.Environ(), "make", append([]string{"-f", "deploy/release.mk", "VERSION=" + version}, args...)...)
}

func requireBothPrograms(t *testing.T, dir string) {
	for _, program := range []string{"ebb", "kubectl-ebb"} {
		require.Contains(t, run(t, nil, filepath.Join(dir, program), "version"), version)
	}
}

func TestInstall(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "with space")
	release(t, "install", "PREFIX="+prefix)
	requireBothPrograms(t, filepath.Join(prefix, "bin"))
}

func TestArchive(t *testing.T) {
	dist, unpacked := t.TempDir(), t.TempDir()
	release(t, "dist", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)

	name := fmt.Sprintf("ebb_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dist, name))
	require.NoError(t, err)
	checksums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name), string(checksums))

	run(t, nil, "tar", "-xzf", filepath.Join(dist, name), "-C", unpacked)
	require.FileExists(t, filepath.Join(unpacked, "LICENSE"))
	requireBothPrograms(t, unpacked)
}
