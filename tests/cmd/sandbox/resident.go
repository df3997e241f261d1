package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

// The files of a running sandbox. The server holds a lock on pidFile, so a stale id is never signalled.
const (
	pidFile = "pid"
	envFile = "env"
	logFile = "log"
)

func isUp(dir string) bool {
	lock := flock.New(filepath.Join(dir, pidFile))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryLock()
	return err == nil && !free
}

// up prints only shell commands on stdout, for eval.
func up(ctx context.Context, dir string) error {
	path := filepath.Join(dir, envFile)
	if !isUp(dir) {
		fmt.Fprintln(os.Stderr, "Starting the sandbox: about 10 seconds.")
		if err := errors.Join(os.RemoveAll(path), startServer(ctx, dir)); err != nil {
			return err
		}
	}
	exports, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Print(string(exports))
	fmt.Fprintf(os.Stderr, "\nThe sandbox runs until make sandbox-down. Point a shell at it, and try ebb:\n"+
		"  . %s\n  ebb pools\n  ebb scale web --to 3\n  ebb scale batch --to 1\n", shellQuote(path))
	return nil
}

func startServer(ctx context.Context, dir string) error {
	log, err := os.Create(filepath.Join(dir, logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server := exec.Command(self, "serve")
	server.Stderr, server.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	// The server closes this when it is ready, or by dying.
	ready, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Process.Signal(syscall.SIGTERM) })()
	if said, err := io.ReadAll(ready); err != nil || len(said) == 0 {
		return fmt.Errorf("it did not start: see %s", log.Name())
	}
	return nil
}

func serve(ctx context.Context, dir string) error {
	lock := flock.New(filepath.Join(dir, pidFile))
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(errors.New("a sandbox is already running"), err)
	}
	defer func() { _ = lock.Close() }()
	if err := os.WriteFile(lock.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	return withShop(ctx, func(s *sandbox.Sandbox, _ []sandbox.Workload) error {
		// The taint keeps the shop on its own pool.
		batch := kubelet.Shape{Taints: []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}}
		if _, err := s.AddPool(ctx, s.Azure, fleet.GroupSpec{Name: "batch", Size: 3, Flavour: fleet.AKS, Deallocates: true}, batch); err != nil {
			return err
		}
		if err := writeExports(s, dir); err != nil {
			return err
		}
		fmt.Println("ready")
		if err := os.Stdout.Close(); err != nil {
			return err
		}
		<-ctx.Done()
		return os.Remove(filepath.Join(dir, envFile))
	})
}

func writeExports(s *sandbox.Sandbox, dir string) error {
	env, envErr := environment(s, filepath.Join(dir, "state"))
	bin := filepath.Join(dir, "bin")
	if err := errors.Join(envErr, os.RemoveAll(bin), os.Mkdir(bin, 0o700), tools.LinkClients(bin)); err != nil {
		return err
	}
	exports := fmt.Appendf(nil, "export PATH=%s:\"$PATH\"\n", shellQuote(bin))
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); value == "" {
			exports = fmt.Appendf(exports, "unset %s\n", name)
		} else {
			exports = fmt.Appendf(exports, "export %s=%s\n", name, shellQuote(value))
		}
	}
	return os.WriteFile(filepath.Join(dir, envFile), exports, 0o600)
}

func down(ctx context.Context, dir string) error {
	if !isUp(dir) {
		fmt.Println("No sandbox is running.")
		return nil
	}
	text, err := os.ReadFile(filepath.Join(dir, pidFile))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return err
	}
	return tools.Until(ctx, func() error {
		if isUp(dir) {
			return fmt.Errorf("process %d has not stopped", pid)
		}
		fmt.Println("The sandbox has stopped.")
		return nil
	})
}
