// Command temporal-server runs an unmodified Temporal server on SQLite from a
// configuration file. Tests use it where they cannot get the temporal CLI.
package main

import (
	"fmt"
	"os"

	"go.temporal.io/server/common/config"
	_ "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/temporal"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: temporal-server CONFIG")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(path string) error {
	settings, err := config.Load(config.WithConfigFile(path))
	if err != nil {
		return err
	}
	server, err := temporal.NewServer(temporal.ForServices(temporal.DefaultServices), temporal.WithConfig(settings), temporal.InterruptOn(temporal.InterruptCh()))
	if err != nil {
		return err
	}
	return server.Start()
}
