//go:build record

// Package record_test records what a release stores, for later ones to be tested against: histories, and a state directory.
package record_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/ebb-project/ebb/tests/scenario"
)

var into = flag.String("into", "", "the new directory under workflows/testdata")

func TestMain(m *testing.M) { scenario.Main(m) }

func TestRecord(t *testing.T) {
	dir, err := filepath.Abs(filepath.Join("../../workflows/testdata", *into))
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	if err != nil {
		t.Fatalf("%v: released histories are never rewritten, so name a new directory with -into", err)
	}
	scenario.Run(t, "scenarios", map[string]scenario.Command{
		"keep": {Usage: "ADDRESS ID NAME", Run: func(ctx context.Context, _ *scenario.Script, args []string) error {
			return keep(ctx, args[0], args[1], filepath.Join(dir, args[2]+".json"))
		}},
		"into": {Usage: "VARIABLE", Run: func(_ context.Context, s *scenario.Script, args []string) error {
			s.Setenv(args[0] + "=" + dir)
			return nil
		}},
	})
}

// keep saves the history of the workflow whose id starts with prefix, less the name of this machine.
func keep(ctx context.Context, address, prefix, path string) error {
	temporal, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return err
	}
	defer temporal.Close()
	listed, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId STARTS_WITH '" + prefix + "'"})
	if err != nil || len(listed.GetExecutions()) == 0 {
		return errors.Join(err, errors.New("no workflow is listed"))
	}
	newest := listed.GetExecutions()[0].GetExecution()
	var history historypb.History
	for events := temporal.GetWorkflowHistory(ctx, newest.GetWorkflowId(), newest.GetRunId(), true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return err
		}
		history.Events = append(history.Events, event)
	}
	data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&history)
	host, hostErr := os.Hostname()
	if err := errors.Join(err, hostErr); err != nil {
		return err
	}
	data = bytes.ReplaceAll(data, []byte("@"+host), []byte("@host"))
	return os.WriteFile(path, bytes.ReplaceAll(data, []byte(`"`+host+":"), []byte(`"host:`)), 0o644)
}
