package main

import (
	"context"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
)

// withShop runs use in a sandbox whose AWS pool "web" has a small shop on six nodes.
func withShop(ctx context.Context, use func(*sandbox.Sandbox, []sandbox.Workload) error) error {
	cluster, err := sandbox.StartCluster(ctx)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	s, err := cluster.Open(fleet.Options{Boot: time.Second, Stop: time.Second})
	if err != nil {
		return err
	}
	defer s.Close()
	web := fleet.GroupSpec{Name: "web", Size: 6, Max: 12, Flavour: fleet.EKS, Zones: []string{"us-east-1a", "us-east-1b", "us-east-1c"}}
	nodes, err := s.AddPool(ctx, s.AWS, web, kubelet.Shape{})
	if err != nil {
		return err
	}
	services := shop(nodes)
	if err := s.Deploy(ctx, append(services, sandbox.Workload{Kind: sandbox.DaemonSet, Namespace: "kube-system", Name: "logs"})...); err != nil {
		return err
	}
	s.Kubelets.SetTiming(kubelet.Timing{Start: 3 * time.Second, Stop: 500 * time.Millisecond})
	return use(s, services)
}

func shop(nodes []string) []sandbox.Workload {
	services := []sandbox.Workload{
		{Name: "frontend", On: nodes, MaxUnavailable: "1"},
		{Name: "catalog", On: nodes[:3], MinAvailable: "2"},
	}
	// Each node has a single replica, so some must move whichever nodes go.
	for i, name := range []string{"cart", "checkout", "payments", "search", "shipping", "email"} {
		services = append(services, sandbox.Workload{Name: name, On: nodes[i : i+1]})
	}
	for i := range services {
		services[i].Namespace, services[i].Service = "shop", corev1.ServiceTypeClusterIP
		services[i].Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	}
	return services
}

// environment points ebb at the sandbox and at an empty engine of its own, whatever the user has configured.
func environment(s *sandbox.Sandbox, stateDir string) ([]string, error) {
	return append(s.Env(), "EBB_STATE_DIR="+stateDir, "TEMPORAL_ADDRESS=", "TEMPORAL_CONFIG_FILE="+os.DevNull), os.RemoveAll(stateDir)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
