// Package engine connects ebb to Temporal: the server that is configured, or else one embedded on SQLite.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
)

// Options say how to open the engine.
type Options struct {
	StateDir         string
	Resident         bool
	Logger           *slog.Logger
	Identity         string
	SearchAttributes []string
	Notice           func(string)
}

// Engine is an open connection to Temporal.
type Engine struct {
	Client    client.Client
	Namespace string
	Address   string
	Embedded  bool
}

func Open(context.Context, Options) (*Engine, error)               { return nil, errors.ErrUnsupported }
func Exists(Options) (bool, error)                                 { return false, errors.ErrUnsupported }
func (e *Engine) Close(context.Context) error                      { return errors.ErrUnsupported }
func (e *Engine) ServeUI(int) (string, error)                      { return "", errors.ErrUnsupported }
func (e *Engine) HasSearchAttributes(context.Context) bool         { return false }
func (e *Engine) Retention(context.Context) (time.Duration, error) { return 0, errors.ErrUnsupported }
func (e *Engine) Announce(string) (func(), error)                  { return nil, errors.ErrUnsupported }
func (e *Engine) Served(context.Context, string) (bool, error)     { return false, errors.ErrUnsupported }
func (e *Engine) CLIEnv() []string                                 { return nil }
