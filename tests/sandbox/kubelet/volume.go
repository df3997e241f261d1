package kubelet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Driver is the CSI driver behind the default StorageClass. It makes zonal disks.
const Driver = "disk.sandbox.invalid"

const selectedNode = "volume.kubernetes.io/selected-node"

type volumeOnNode struct{ volume, node string }

func installDriver(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "disk", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: Driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	return err
}

// mount returns nil once each of a pod's CSI volumes is attached to its node.
func (k *Kubelets) mount(ctx context.Context, pod *corev1.Pod) error {
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := k.claims.PersistentVolumeClaims(pod.Namespace).Get(source.PersistentVolumeClaim.ClaimName)
		if err != nil {
			return errWaiting
		}
		if claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] == "" {
			// The pod was placed without the scheduler, which would have written this.
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, selectedNode, pod.Spec.NodeName)
			if _, err := k.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		volume, err := k.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return errWaiting
		}
		k.mu.Lock()
		k.users[volumeOnNode{volume.Name, pod.Spec.NodeName}] = pod
		k.mu.Unlock()
		attachments, err := k.attachments.List(labels.Everything())
		if err != nil {
			return err
		}
		attached := slices.ContainsFunc(attachments, func(a *storagev1.VolumeAttachment) bool {
			return a.Status.Attached && a.DeletionTimestamp == nil && joins(a) == volumeOnNode{volume.Name, pod.Spec.NodeName}
		})
		if volume.Spec.CSI != nil && !attached {
			return errWaiting
		}
	}
	return nil
}

func joins(a *storagev1.VolumeAttachment) volumeOnNode {
	if a.Spec.Source.PersistentVolumeName == nil {
		return volumeOnNode{node: a.Spec.NodeName}
	}
	return volumeOnNode{*a.Spec.Source.PersistentVolumeName, a.Spec.NodeName}
}

// provision makes a disk in the zone of the node that was selected for a claim.
func (k *Kubelets) provision(ctx context.Context, t task) error {
	claim, err := k.claims.PersistentVolumeClaims(t.Namespace).Get(t.Name)
	if err != nil || claim.Spec.VolumeName != "" || claim.Annotations[selectedNode] == "" || claim.Spec.StorageClassName == nil {
		return err
	}
	node, err := k.client.CoreV1().Nodes().Get(ctx, claim.Annotations[selectedNode], metav1.GetOptions{})
	if err != nil {
		return err
	}
	name := "pvc-" + string(claim.UID)
	zone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]}}
	_, err = k.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{zone}}},
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

// attach answers the real attach-detach controller, as any driver's external attacher would.
func (k *Kubelets) attach(ctx context.Context, t task) error {
	attachment, err := k.attachments.Get(t.Name)
	if err != nil {
		return err
	}
	attachment = attachment.DeepCopy()
	client := k.client.StorageV1().VolumeAttachments()
	switch {
	case attachment.DeletionTimestamp != nil:
		k.mu.Lock()
		user := k.users[joins(attachment)]
		k.mu.Unlock()
		if user != nil && k.held(Detaching, user) {
			return errWaiting
		}
		attachment.Finalizers = nil
		_, err = client.Update(ctx, attachment, metav1.UpdateOptions{})
	case len(attachment.Finalizers) == 0:
		attachment.Finalizers = []string{"external-attacher/sandbox"}
		_, err = client.Update(ctx, attachment, metav1.UpdateOptions{})
	case !attachment.Status.Attached:
		attachment.Status.Attached = true
		_, err = client.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
	}
	return err
}
