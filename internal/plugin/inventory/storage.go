package inventory

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

// Volume is a PersistentVolume whose claim has been deleted. Its disk still exists, and is billed.
type Volume struct {
	Name, Claim, StorageClass string
	Bytes                     int64
	Retain                    bool
}

// loadStorage falls back on the classes, which more people may read than the volumes.
// A namespace's editor may read neither. That is usual, so it gets no warning.
func (inv *Inventory) loadStorage(ctx context.Context, c client.Client, namespace string) error {
	released := []Volume{}
	err := client.Each(ctx, c, "persistentvolumes", c.Kube.CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
		retain := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
		inv.retainVolumes[pv.Name] = retain
		// A volume is Failed when its claim has gone and its disk could not be deleted.
		claimless := pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
		if ref := pv.Spec.ClaimRef; claimless && ref != nil && (namespace == "" || ref.Namespace == namespace) {
			released = append(released, Volume{Name: pv.Name, Claim: ref.Name, StorageClass: pv.Spec.StorageClassName, Bytes: pv.Spec.Capacity.Storage().Value(), Retain: retain})
		}
	})
	if err == nil {
		inv.ReleasedVolumes = released
	} else if !apierrors.IsForbidden(err) {
		return err
	}
	err = client.Each(ctx, c, "storageclasses", c.Kube.StorageV1().StorageClasses().List, func(class *storagev1.StorageClass) {
		inv.retainClasses[class.Name] = Retains(class)
	})
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Retains reports whether the class's disks outlive their claims.
func Retains(class *storagev1.StorageClass) bool {
	return class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain
}
