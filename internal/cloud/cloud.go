// Package cloud is the contract between ebb and a cloud. Nothing above it asks which cloud it is on.
package cloud

import (
	"context"
	"time"
)

// Provider reads and changes one cloud's groups.
//
// A read is complete or it is an error. A write may be repeated at any point, by another process too:
// it reads the cloud first, sends only what is still missing, and returns once the cloud confirms.
// A write with no machines sends nothing.
type Provider interface {
	// Key recognises a Node's providerID, or a machine id that a person typed. It makes no call.
	Key(providerID string) (MachineKey, bool)
	// Owns reports whether a group is on this cloud. It makes no call.
	Owns(group GroupID) bool
	// Locate finds the groups of Nodes' machines. Every recognised providerID gets an answer.
	Locate(ctx context.Context, providerIDs []string) (map[MachineKey]Location, error)
	// Find returns the groups that a name means: a group's name, its ARN or resource id, or the pool
	// name in its tags. near holds other groups of the same cluster, and keeps the search to that cluster.
	Find(ctx context.Context, name string, near []GroupID) ([]GroupID, error)
	// Describe reads a group and all its machines.
	Describe(ctx context.Context, group GroupID) (Group, error)
	// DescribeMachines reads those of the machines that are in the group, in as few calls as the cloud allows.
	DescribeMachines(ctx context.Context, group GroupID, machines []MachineRef) ([]Machine, error)

	// Delete removes machines for good, lowering Desired by one for each that it counted.
	// A machine that is already gone, or whose UID differs, is left alone and counts as removed.
	Delete(ctx context.Context, group GroupID, machines []MachineRef) error
	// Replace removes machines and leaves Desired at size, so that the cloud launches others.
	Replace(ctx context.Context, group GroupID, machines []MachineRef, size int) error
	// Park turns machines off and takes them out of Desired. It also finishes HalfParked ones.
	Park(ctx context.Context, group GroupID, machines []MachineRef) error
	// Start turns Parked or HalfParked machines on, all together, and counts them in Desired again.
	// Those that the cloud has no room for stay Parked, and the Shortage says why.
	Start(ctx context.Context, group GroupID, machines []MachineRef) (*Shortage, error)
	// Grow raises Desired to size, and never lowers it. It does not wait for the machines to boot.
	// A Shortage is returned when the cloud answers the request itself with one.
	Grow(ctx context.Context, group GroupID, size int) (*Shortage, error)
	// Shortage reports that the cloud is failing, since the given time, to fill the group; else nil.
	Shortage(ctx context.Context, group GroupID, since time.Time) (*Shortage, error)
	// Withdraw lowers Desired to the machines that exist (never under Min) and deletes Failed ones, without
	// letting the cloud choose a working machine. It passes machines to record before it protects them
	// from scale-in; the caller then owes an Unprotect for them, whatever the outcome.
	Withdraw(ctx context.Context, group GroupID, record func([]MachineRef) error) error
	// Unprotect lifts scale-in protection from those of the machines that still exist.
	Unprotect(ctx context.Context, group GroupID, machines []MachineRef) error
	// Launches lists the cloud's own account of machines added since the given time, oldest first.
	Launches(ctx context.Context, group GroupID, since time.Time) ([]Launch, error)
}

// Call describes one finished HTTP request to a cloud, for metrics.
type Call struct {
	Cloud  Name
	Action string
	Failed bool
	Took   time.Duration
}

// Observer is told of every Call.
type Observer func(Call)

type repeatKey struct{}

// AsRepeat marks a write as one that another process may have begun. The provider then gives the
// cloud's reads time to catch up before it sends anything that must not be sent twice.
func AsRepeat(ctx context.Context) context.Context {
	return context.WithValue(ctx, repeatKey{}, true)
}

// IsRepeat reports whether ctx came from AsRepeat.
func IsRepeat(ctx context.Context) bool { return ctx.Value(repeatKey{}) != nil }
