// Command sandbox runs the demo, or keeps a sandbox running to try ebb by hand.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run() error {
	commands := map[string]func(ctx context.Context, dir string) error{"demo": demo, "up": up, "serve": serve, "down": down}
	if len(os.Args) != 2 || commands[os.Args[1]] == nil {
		return fmt.Errorf("usage: %s demo|up|down", os.Args[0])
	}
	root, err := tools.Root()
	if err != nil {
		return err
	}
	dir := filepath.Join(root, ".tools", "sandbox")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Ctrl-C ends a first build at once. Only a running cluster needs tidying up.
	if os.Args[1] != "down" {
		if err := tools.FindControlPlane(); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return commands[os.Args[1]](ctx, dir)
}
