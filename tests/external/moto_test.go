//go:build external

package external

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/ebb-project/ebb/tests/sandbox/moto"
	"github.com/ebb-project/ebb/tests/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

func TestMoto(t *testing.T) {
	scenario.Run(t, "scenarios", map[string]scenario.Command{"moto": {Usage: "POOL SIZE", Run: startMoto}})
}

// startMoto makes a group, names its nodes $POOL_1 and so on, and adds the command moto-has.
func startMoto(ctx context.Context, s *scenario.Script, args []string) error {
	size, err := strconv.ParseInt(args[1], 10, 32)
	if err != nil {
		return err
	}
	server, err := moto.Start(ctx, s.T.TempDir(), s.Kubelets)
	if err != nil {
		return err
	}
	s.T.Cleanup(server.Close)
	nodes, err := server.AddGroup(ctx, args[0], int32(size))
	if err != nil {
		return err
	}
	s.Setenv(server.Env()...)
	for i, node := range nodes {
		s.Setenv(fmt.Sprintf("%s_%d=%s", args[0], i+1, node))
	}
	s.AddFacts("moto-has", func(ctx context.Context, group string) (map[string]int, error) {
		described, err := server.Group(ctx, group)
		if err != nil {
			return nil, err
		}
		counts := map[string]int{"desired": int(*described.DesiredCapacity), "running": 0, "stopped": 0, "terminated": 0}
		instances, err := server.Instances(ctx)
		for _, instance := range instances {
			counts[string(instance.State.Name)]++
		}
		return counts, err
	})
	return s.AwaitNodes(ctx, nodes...)
}
