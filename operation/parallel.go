package operation

import (
	"fmt"
	"strconv"
	"strings"
)

// Parallel is how many nodes are emptied at once: "10", or "25%" of the chosen nodes. Empty is DefaultParallel.
type Parallel string

// DefaultParallel applies when none is given.
const DefaultParallel Parallel = "10"

// Of gives the number of nodes to empty at once, at least one.
func (p Parallel) Of(nodes int) (int, error) {
	if p == "" {
		p = DefaultParallel
	}
	digits, percent := strings.CutSuffix(string(p), "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || (percent && n > 100) {
		return 0, fmt.Errorf("--parallel %q is not usable: give a count from 1, or 1%% to 100%%", p)
	}
	if percent {
		n = (nodes*n + 99) / 100
	}
	return max(n, 1), nil
}
