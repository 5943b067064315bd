package doctor

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/version"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// checkCanary proves the whole path from the API server to us, with a claim that is never stored.
func (d *checker) checkCanary(ctx context.Context) error {
	if d.config == nil {
		return nil
	}
	if len(d.optedIn) == 0 {
		d.warn("label a namespace first", "not sent: the API server calls pvc-tether only for labelled namespaces")
		return nil
	}
	canary := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pvc-tether-canary-", Annotations: map[string]string{ownerref.CanaryAnnotation: ""}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
	// A quota may refuse it in one namespace and not in the next.
	var refusals []error
	for _, namespace := range d.optedIn[:min(len(d.optedIn), 5)] {
		answer, err := d.Kube.CoreV1().PersistentVolumeClaims(namespace).Create(ctx, canary, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			d.judgeCanary(namespace, display.Text(answer.Annotations[ownerref.CanaryAnnotation]))
			if stalls := answer.Annotations[install.StallsAnnotation]; stalls != "" {
				d.fail("the server's log has the whole error: "+d.readLogs(), "the server cannot read %s, so it deletes no claim", display.Sentence(stalls))
			}
			return nil
		}
		refusals = append(refusals, client.NamePermission(err, "create", "persistentvolumeclaims"))
	}
	return errors.Join(refusals...)
}

func (d *checker) judgeCanary(namespace, serverVersion string) {
	switch serverVersion {
	case "":
		d.fail("mend any failure above; then check that the control plane can reach the webhook's port (a GKE firewall rule, hostNetwork on EKS, an Istio sidecar) and see "+d.readLogs(),
			"a dry-run claim in %s got no answer, so new claims get no owner", namespace)
	case version.String():
		d.ok("server %s answered a dry run in %s", serverVersion, namespace)
	default:
		d.warn("use the plugin from the server's release", "server %s answered a dry run in %s, but this plugin is %s", serverVersion, namespace, version.String())
	}
}
