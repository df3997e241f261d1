package differential

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-project/ebb/tests/sandbox"
	"github.com/ebb-project/ebb/tests/sandbox/fleet"
	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
)

const gpu corev1.ResourceName = "example.com/gpu"

type pool struct {
	spec  fleet.GroupSpec
	shape kubelet.Shape
}

// generator makes a cluster of five to eight nodes in two pools, and six to nine workloads.
type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) pools() []pool {
	special := kubelet.Shape{Labels: map[string]string{"tier": "special"}, Capacity: corev1.ResourceList{
		gpu: resource.MustParse("2"), corev1.ResourcePods: resource.MustParse(oneOf(g, "4", "110")),
	}}
	if g.IntN(2) == 0 {
		special.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
	}
	return []pool{
		{fleet.GroupSpec{Name: "web", Size: 3 + g.IntN(3), Zones: oneOf(g, []string{"a", "b"}, []string{"a", "b", "c"})}, kubelet.Shape{}},
		{fleet.GroupSpec{Name: "special", Size: 2 + g.IntN(2), Zones: []string{"a", "b"}}, special},
	}
}

func (g generator) workloads() []sandbox.Workload {
	workloads := make([]sandbox.Workload, 6+g.IntN(4))
	for i := range workloads {
		w := &workloads[i]
		w.Name, w.Replicas, w.Recreate = fmt.Sprintf("app%d", i), 1+g.IntN(3), g.IntN(3) == 0
		w.Requests = corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(100+100*g.IntN(14)), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(int64(1+g.IntN(5))<<30, resource.BinarySI),
		}
		w.Volume = g.IntN(8) == 0
		if w.Volume {
			w.Replicas, w.Recreate = 1, true
		}
		other, tolerant := fmt.Sprintf("app%d", g.IntN(i+1)), g.IntN(3) > 0
		rules := []func(*corev1.PodSpec){g.rule(w, other), g.rule(w, other)}[:1+g.IntN(2)]
		w.Edit = func(spec *corev1.PodSpec) {
			spec.Affinity = &corev1.Affinity{}
			if tolerant {
				spec.Tolerations = []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}
			}
			for _, rule := range rules {
				rule(spec)
			}
		}
	}
	return workloads
}

// rule draws one scheduling rule. It draws at once, since workloads are edited concurrently.
func (g generator) rule(w *sandbox.Workload, other string) func(*corev1.PodSpec) {
	selecting := func(app string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
	key := oneOf(g, corev1.LabelHostname, corev1.LabelTopologyZone)
	byRevision := oneOf(g, nil, nil, []string{appsv1.DefaultDeploymentUniqueLabelKey})
	spread := corev1.TopologySpreadConstraint{
		MaxSkew: oneOf[int32](g, 1, 1, 2), TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(w.Name),
		MatchLabelKeys: byRevision, MinDomains: oneOf(g, nil, nil, new(int32(3))),
		NodeTaintsPolicy:   oneOf(g, nil, new(corev1.NodeInclusionPolicyHonor)),
		NodeAffinityPolicy: oneOf(g, nil, new(corev1.NodeInclusionPolicyIgnore)),
	}
	self := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: selecting(w.Name), MatchLabelKeys: byRevision}}
	others := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: selecting(other), NamespaceSelector: oneOf(g, nil, &metav1.LabelSelector{})}}
	zones := corev1.NodeSelectorRequirement{
		Key: corev1.LabelTopologyZone, Operator: oneOf(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{oneOf(g, "a", "b")},
	}
	sidecar := oneOf(g, nil, new(corev1.ContainerRestartPolicyAlways))
	withSpread := func(s *corev1.PodSpec) { s.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{spread} }
	return oneOf(g,
		func(*corev1.PodSpec) {},
		withSpread, withSpread,
		func(s *corev1.PodSpec) {
			s.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: self}
		},
		func(s *corev1.PodSpec) {
			s.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: others}
		},
		func(s *corev1.PodSpec) {
			s.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: others}
		},
		func(s *corev1.PodSpec) {
			s.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{zones}}},
			}}
		},
		func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{"tier": "special"} },
		func(s *corev1.PodSpec) {
			s.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
		},
		func(s *corev1.PodSpec) { s.Containers[0].Resources.Limits[gpu] = resource.MustParse("1") },
		func(s *corev1.PodSpec) {
			s.InitContainers = []corev1.Container{{
				Name: "init", Image: s.Containers[0].Image, RestartPolicy: sidecar,
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("700m")}},
			}}
		},
	)
}
