package tests

import (
	"testing"

	"github.com/ebb-project/ebb/tests/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

func TestScenarios(t *testing.T) { scenario.Run(t, "scenarios", nil) }
