package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/internal/cloud"
	"github.com/ebb-project/ebb/internal/plan"
)

var given = []string{"unlisted", "on-demand", "spot-b", "spot-a"}

func prioritised(names []string, document string) (order []string, err error) {
	var pools []plan.Pool
	for _, name := range names {
		pools = append(pools, plan.Pool{Name: name, Groups: []cloud.Group{{Name: "eks-" + name + "-1234"}}})
	}
	err = Prioritise(pools, document)
	for _, pool := range pools {
		order = append(order, pool.Name)
	}
	return order, err
}

func TestPrioritiseTakesTheHighestMatchAndKeepsTies(t *testing.T) {
	for _, document := range []string{
		"10:\n  - .*on-demand.*\n  - .*spot.*\n50:\n  - spot-[ab]\n",
		"0: [on-demand]\n1: [spot]\n",
		"-2: [on-demand]\n-1: [spot]\n",
	} {
		order, err := prioritised(given, document)
		require.NoError(t, err)
		assert.Equal(t, []string{"spot-b", "spot-a", "on-demand", "unlisted"}, order, document)
	}
}

func TestPrioritiseRefusesABadDocument(t *testing.T) {
	for _, document := range []string{"", "10: ['(']", "high: [spot]", "10: spot", "10: !tagged spot", "- spot"} {
		assert.ErrorContains(t, Prioritise(nil, document), "must map numbers to lists of regular expressions", document)
	}
}

func FuzzPrioritiesGiveOneOrderOrChangeNothing(f *testing.F) {
	for _, document := range []string{"10: [spot]\n5: [demand]", "1: &all ['.*']\n-1: *all", "9: [spot, '(']", "1: [null]", "{"} {
		f.Add(document)
	}
	f.Fuzz(func(t *testing.T, document string) {
		order, err := prioritised(given, document)
		if err != nil {
			require.ErrorAs(t, err, new(NameError))
			require.Equal(t, given, order)
			return
		}
		require.ElementsMatch(t, given, order)
		again, err := prioritised(order, document)
		require.NoError(t, err)
		require.Equal(t, order, again)
	})
}
