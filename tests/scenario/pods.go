package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-project/ebb/tests/sandbox/kubelet"
	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

var podCommands = map[string]Command{
	"hold": {"start|ready|stop|detach PODS", func(_ context.Context, s *Script, args []string) error {
		step := kubelet.Step(args[0])
		if !slices.Contains([]kubelet.Step{kubelet.Starting, kubelet.Readying, kubelet.Stopping, kubelet.Detaching}, step) {
			return mistakef("pods have no step %q", step)
		}
		s.Kubelets.Hold(step, s.selection(args[1]))
		return nil
	}},
	"release": {"start|ready|stop|detach PODS", func(_ context.Context, s *Script, args []string) error {
		if !s.Kubelets.Release(kubelet.Step(args[0]), s.selection(args[1])) {
			return mistakef("there was no such hold")
		}
		return nil
	}},
	"unready":  annotate(kubelet.Ready, "false", func(pod *corev1.Pod) bool { return !kubelet.IsReady(pod) }),
	"ready":    annotate(kubelet.Ready, "true", kubelet.IsReady),
	"complete": annotate(kubelet.RunFor, "0s", func(pod *corev1.Pod) bool { return !kubelet.Running(pod) }),
	"pick": {"VARIABLE PODS", func(ctx context.Context, s *Script, args []string) error {
		pod, err := s.firstPod(ctx, args[1], kubelet.Running)
		if err == nil {
			s.Setenv(args[0]+"="+pod.Name, args[0]+"_node="+pod.Spec.NodeName)
		}
		return err
	}},
	"timing": {"OPTION [OPTION]...", func(_ context.Context, s *Script, args []string) error {
		var timing kubelet.Timing
		o := newOptions()
		o.DurationVar(&timing.Start, "start", 0, "")
		o.DurationVar(&timing.Stop, "stop", 0, "")
		o.DurationVar(&timing.NotReady, "not-ready", 0, "")
		err := o.parse(args)
		s.Kubelets.SetTiming(timing)
		return err
	}},
}

func (s *Script) selection(text string) kubelet.Pods {
	if name, node, onNode := strings.Cut(text, "@"); onNode {
		text = name + "@" + s.node(node)
	}
	return kubelet.Pods(text)
}

func (s *Script) pods(ctx context.Context, text string) ([]corev1.Pod, error) {
	pods, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	selection := s.selection(text)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !selection.Match(&pod) }), err
}

func (s *Script) firstPod(ctx context.Context, text string, wanted func(*corev1.Pod) bool) (*corev1.Pod, error) {
	pods, err := s.pods(ctx, text)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if wanted(&pod) {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("none of the %d pods of %s will do", len(pods), text)
}

// annotate makes a command that changes one pod which is not yet done, and waits until it is.
func annotate(key, value string, done func(*corev1.Pod) bool) Command {
	return Command{"PODS", func(ctx context.Context, s *Script, args []string) error {
		pod, err := s.firstPod(ctx, args[0], func(pod *corev1.Pod) bool { return kubelet.Running(pod) && !done(pod) })
		if err != nil {
			return err
		}
		s.Setenv("POD=" + pod.Name)
		pods, patch := s.Client.CoreV1().Pods(pod.Namespace), fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
		if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		return tools.Until(ctx, func() error {
			// A pod that is gone was seen to change by whoever deleted it.
			now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) || err == nil && done(now) {
				return nil
			}
			return errors.Join(err, fmt.Errorf("pod %s has not changed", pod.Name))
		})
	}}
}
