package move

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-project/ebb/internal/workload"
)

// longestNote keeps a message of the cluster's from swelling a heartbeat.
const longestNote = 400

// explain says what a pod waits for. The text changes only when its cause does, because each change is printed.
func (s *situation) explain(ref workload.Ref, w wait) string {
	var causes []string
	add := func(format string, args ...any) { causes = append(causes, fmt.Sprintf(format, args...)) }
	switch {
	case w.held != "":
		add("%s", w.held)
	case s.rolling && !w.detached:
		add("%s %s is rolling out", ref.Kind, ref)
	default:
		if w.shut {
			status := w.gate.budget.Status
			add("budget %s/%s allows no disruption (%d healthy, %d needed)", ref.Namespace, w.gate.budget.Name, status.CurrentHealthy, status.DesiredHealthy)
		} else {
			add("%s has %d available and must keep %d", ref, s.available, w.floor)
		}
		switch {
		case s.cramped != "":
			add("for another pod, %s", s.cramped)
		case s.laggard != nil && s.laggard.UID != w.pod.UID:
			add("%s", s.lag())
		case w.noSurge != "" && ref.Replicated() && s.settled():
			add("it cannot be replaced first: %s", w.noSurge)
		}
	}
	return nameOf(w.pod) + " waits: " + strings.Join(causes, "; ")
}

// explainDebt says why a workload is not back to its baseline.
func (c census) explainDebt(ref workload.Ref, baseline int) string {
	note := fmt.Sprintf("%s has %d of %d pods available", ref, c.available, min(baseline, c.replicas))
	switch {
	case c.stranded+c.refused > 0:
		return note + ": " + c.shortage
	case c.laggard != nil:
		return note + ": " + c.lag()
	}
	return note
}

func explainAttached(volumes []string) string {
	return "waiting for volume " + slices.Min(volumes) + " to detach"
}

func (c census) lag() string {
	if workload.Ready(c.laggard) {
		return nameOf(c.laggard) + " has not been Ready for minReadySeconds"
	}
	return nameOf(c.laggard) + " is not Ready"
}

func clip(note string) string {
	if len(note) <= longestNote {
		return note
	}
	return strings.ToValidUTF8(note[:longestNote], "") + "..."
}
