package doctor

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

func (d *checker) checkStorage(ctx context.Context) error {
	var retaining []string
	err := client.Each(ctx, d.Client, "storageclasses", d.Kube.StorageV1().StorageClasses().List, func(class *storagev1.StorageClass) {
		if inventory.Retains(class) {
			retaining = append(retaining, class.Name)
		}
	})
	switch {
	case err != nil:
		return err
	case len(retaining) > 0:
		d.warn("give scratch claims a class with reclaimPolicy: Delete", "disks of these Retain classes stay, and are billed, after their claims go: %s", display.Some(retaining))
	default:
		d.ok("no storage class has reclaimPolicy: Retain")
	}
	return nil
}
