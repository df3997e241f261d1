package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/plan"
)

func TestPrioritiseTakesTheHighestMatchAndKeepsTies(t *testing.T) {
	var pools []plan.Pool
	for _, name := range []string{"unlisted", "on-demand", "spot-b", "spot-a"} {
		pools = append(pools, plan.Pool{Name: name, Groups: []cloud.Group{{Name: "eks-" + name + "-1234"}}})
	}
	require.NoError(t, Prioritise(pools, "10:\n  - .*on-demand.*\n  - .*spot.*\n50:\n  - spot-[ab]\n"))
	var order []string
	for _, pool := range pools {
		order = append(order, pool.Name)
	}
	assert.Equal(t, []string{"spot-b", "spot-a", "on-demand", "unlisted"}, order)
}

func TestPrioritiseRefusesABadDocument(t *testing.T) {
	for _, document := range []string{"", "10: ['(']", "high: [spot]", "10: spot", "- spot"} {
		assert.ErrorContains(t, Prioritise(nil, document), "must map numbers to lists of regular expressions", document)
	}
}
