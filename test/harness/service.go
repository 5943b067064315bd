package harness

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// ServiceOwner makes a ReplicationController for hand-driven pods to belong to.
// The sandbox does not run that kind's controller, so nothing disowns them.
func (tn *Tenant) ServiceOwner() metav1.OwnerReference {
	tn.T.Helper()
	template := &corev1.PodTemplateSpec{ObjectMeta: fixture.Pod().ObjectMeta, Spec: fixture.Pod().Spec}
	rc := Create(tn, &corev1.ReplicationController{ObjectMeta: fixture.Meta("service-"), Spec: corev1.ReplicationControllerSpec{Template: template}})
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ReplicationController", Name: rc.Name, UID: rc.UID}
}
