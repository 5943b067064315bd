package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/ptr"
)

const provisioner = "sandbox.internal/disk"

// classes are those of a sandbox with Argo's controller. The default has the name that KFP v2's CreatePVC asks for.
var classes = map[string]corev1.PersistentVolumeReclaimPolicy{
	"standard": corev1.PersistentVolumeReclaimDelete,
	"retained": corev1.PersistentVolumeReclaimRetain,
}

// startStorage stands in for a CSI provisioner. Kubernetes' own controller binds and releases the volumes.
func (c *Cluster) startStorage(ctx context.Context) error {
	if c.NoWorkflowCRD || c.NoArgoController {
		return nil
	}
	for name, policy := range classes {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, ReclaimPolicy: &policy}
		if name == "standard" {
			class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
		}
		if err := c.Client.Create(ctx, class); err != nil {
			return err
		}
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.cleanups = append(c.cleanups, stop)
	factory := informers.NewSharedInformerFactory(c.Kube, 0)
	claims, volumes := factory.Core().V1().PersistentVolumeClaims().Lister(), factory.Core().V1().PersistentVolumes().Lister()
	factory.Start(life.Done())
	go wait.UntilWithContext(life, func(ctx context.Context) { c.provision(ctx, claims, volumes) }, 100*time.Millisecond)
	return nil
}

// provision leaves a failed request to the next round.
func (c *Cluster) provision(ctx context.Context, claims corev1listers.PersistentVolumeClaimLister, volumes corev1listers.PersistentVolumeLister) {
	allClaims, _ := claims.List(labels.Everything())
	for _, pvc := range allClaims {
		asked := pvc.Annotations["volume.kubernetes.io/storage-provisioner"] == provisioner && pvc.Spec.VolumeName == "" && pvc.DeletionTimestamp == nil
		// This disk can neither clone nor match a selector, so such claims stay Pending.
		if _, err := volumes.Get(volumeName(pvc)); err != nil && asked && pvc.Spec.Selector == nil && pvc.Spec.DataSourceRef == nil {
			_ = c.Client.Create(ctx, volumeFor(pvc))
		}
	}
	allVolumes, _ := volumes.List(labels.Everything())
	for _, pv := range allVolumes {
		if pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && pv.DeletionTimestamp == nil {
			_ = c.Client.Delete(ctx, pv.DeepCopy())
		}
	}
}

func volumeName(pvc *corev1.PersistentVolumeClaim) string { return "pvc-" + string(pvc.UID) }

// volumeFor rounds the size up to whole GiB, as cloud disks do.
func volumeFor(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	const gib = 1 << 30
	size := (pvc.Spec.Resources.Requests.Storage().Value() + gib - 1) / gib * gib
	class := ptr.Deref(pvc.Spec.StorageClassName, "")
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(pvc), Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(size, resource.BinarySI)},
			AccessModes: pvc.Spec.AccessModes, VolumeMode: pvc.Spec.VolumeMode, StorageClassName: class, PersistentVolumeReclaimPolicy: classes[class],
			ClaimRef:               &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: pvc.Namespace, Name: pvc.Name, UID: pvc.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "sandbox.internal", VolumeHandle: volumeName(pvc)}},
		},
	}
}
