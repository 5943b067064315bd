package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func TestHasRunShapedName(t *testing.T) {
	for name, want := range map[string]bool{
		"train-x7k2p-scratch":                       true,
		"nightly-1766620800-data":                   true,
		"0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901":      true,
		"0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901-data": true,
		"datasets":            false,
		"minio-pvc":           false,
		"mysql-pv-claim":      false,
		"my-mssql-data":       false,
		"shop-https-certs":    false,
		"data-x7k2p-kafka-0":  false,
		"x7k2p-workspace":     false,
		"backup-20261225-all": false,
	} {
		if got := hasRunShapedName(name); got != want {
			t.Errorf("hasRunShapedName(%q) = %t", name, got)
		}
	}
}

func TestClaimShowsAnotherOrigin_ItIsNotCalledLeaked(t *testing.T) {
	type claim = corev1.PersistentVolumeClaim
	for name, row := range map[string]struct {
		change          func(*claim)
		workloadsUnread bool
		want            State
	}{
		"nothing":           {change: func(*claim) {}, want: LikelyLeaked},
		"services not read": {change: func(*claim) {}, workloadsUnread: true, want: Unowned},
		"Helm's label":      {change: func(c *claim) { c.Labels["app.kubernetes.io/managed-by"] = "Helm" }, want: Unowned},
		"applied by hand":   {change: func(c *claim) { c.Annotations[corev1.LastAppliedConfigAnnotation] = "{}" }, want: Unowned},
		"mistyped keep":     {change: func(c *claim) { c.Annotations[fixture.Policy] = "kepp" }, want: Unowned},
		"in KFP's cache":    {change: func(c *claim) { c.Annotations[fixture.Reason] = "cacheable-step" }, want: Unowned},
		"released by hand":  {change: func(c *claim) { c.Annotations[fixture.Reason] = "tethered" }, want: Released},
		"static volume":     {change: func(c *claim) { c.Spec.VolumeName = "pv" }, want: Unowned},
		"provisioned volume": {change: func(c *claim) {
			c.Spec.VolumeName, c.ResourceVersion, c.Annotations["pv.kubernetes.io/bound-by-controller"] = "pv", "1", "yes"
		}, want: LikelyLeaked},
	} {
		pvc := fixture.Claim("train-x7k2p-scratch")
		row.change(pvc)
		it := newItem(pvc)
		if row.workloadsUnread {
			it.UnreadWorkloads = []string{"deployments"}
		}
		if got, _ := it.classify(); got != row.want {
			t.Errorf("%s: state is %s, want %s", name, got, row.want)
		}
	}
}
