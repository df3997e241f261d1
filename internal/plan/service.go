package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-project/ebb/internal/workload"
)

// service is a workload and its pods. Until describe is called, Workload holds only its Ref.
type service struct {
	workload.Workload
	pods      []*corev1.Pod
	ready     int
	described bool
	// pinned is set when the template names a node, which its pods then cannot leave.
	pinned bool
}

func (p *planner) serviceOf(ref workload.Ref) *service {
	s := p.workloads[ref]
	if s == nil {
		s = &service{Workload: workload.Workload{Ref: ref}}
		p.workloads[ref] = s
	}
	return s
}

func (s *service) add(pod *corev1.Pod) {
	s.pods = append(s.pods, pod)
	if workload.Ready(pod) {
		s.ready++
	}
}

// describe reads the controller, once all the pods have been added.
func (s *service) describe(in workload.Lookup) {
	if s.described {
		return
	}
	s.Workload, s.described = workload.Describe(in, s.Ref, s.pods), true
	switch {
	case s.Gone:
	case s.Kind == workload.Deployment:
		s.pinned = in.Deployment(s.Namespace, s.Name).Spec.Template.Spec.NodeName != ""
	case s.Kind == workload.StatefulSet:
		s.pinned = in.StatefulSet(s.Namespace, s.Name).Spec.Template.Spec.NodeName != ""
	case s.Kind == workload.ReplicaSet:
		s.pinned = in.ReplicaSet(s.Namespace, s.Name).Spec.Template.Spec.NodeName != ""
	}
}
