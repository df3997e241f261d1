package mark

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// Lapsed reports whether a Lease's holder has failed to renew it in time.
func Lapsed(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	if spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return true
	}
	return now.After(spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second))
}

// Life says whether a holder's marks still stand.
type Life int

// The states of a holder.
const (
	Alive Life = iota
	// Interrupted is an operation that Temporal will resume, but whose lock has lapsed.
	Interrupted
	Dead
)
