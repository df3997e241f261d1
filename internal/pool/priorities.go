package pool

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ebb-project/ebb/internal/kube"
	"github.com/ebb-project/ebb/internal/plan"
)

// PrioritiesKey is the one key of Cluster Autoscaler's priority ConfigMap.
const PrioritiesKey = "priorities"

// Prioritise orders pools by the highest priority that any of their groups' names matches. Ties keep their order,
// and pools that match nothing come last.
func Prioritise(pools []plan.Pool, document string) error {
	var patterns map[int][]string
	if err := yaml.Unmarshal([]byte(document), &patterns); err != nil {
		return badPriorities(strings.Join(strings.Fields(err.Error()), " "))
	}
	if len(patterns) == 0 {
		return badPriorities("it is empty")
	}
	rank := map[string]int{}
	for _, pool := range pools {
		rank[pool.Name] = math.MinInt
	}
	for priority, expressions := range patterns {
		for _, expression := range expressions {
			pattern, err := regexp.Compile(expression)
			if err != nil {
				return badPriorities(err.Error())
			}
			for _, pool := range pools {
				for _, group := range pool.Groups {
					if pattern.MatchString(group.Name) {
						rank[pool.Name] = max(rank[pool.Name], priority)
					}
				}
			}
		}
	}
	slices.SortStableFunc(pools, func(a, b plan.Pool) int { return cmp.Compare(rank[b.Name], rank[a.Name]) })
	return nil
}

func badPriorities(cause string) error {
	return NameError(fmt.Sprintf("cannot use the key %q of ConfigMap %s: %s; it must map numbers to lists of regular expressions", PrioritiesKey, kube.PrioritiesName, cause))
}
