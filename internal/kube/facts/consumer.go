package facts

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// serviceKind is a kind of object that makes pods for as long as it exists.
type serviceKind struct {
	schema.GroupVersionKind
	// template is nil for an object of another kind.
	template func(metav1.Object) *corev1.PodTemplateSpec
}

func service[O metav1.Object](kind schema.GroupVersionKind, template func(O) *corev1.PodTemplateSpec) serviceKind {
	return serviceKind{kind, func(object metav1.Object) *corev1.PodTemplateSpec {
		if typed, ok := object.(O); ok {
			return template(typed)
		}
		return nil
	}}
}

// serviceKinds says what counts as a service, both as the controller of a pod and by its own pod template.
var serviceKinds = []serviceKind{
	service(appsv1.SchemeGroupVersion.WithKind("Deployment"), func(o *appsv1.Deployment) *corev1.PodTemplateSpec { return &o.Spec.Template }),
	service(appsv1.SchemeGroupVersion.WithKind("StatefulSet"), func(o *appsv1.StatefulSet) *corev1.PodTemplateSpec { return &o.Spec.Template }),
	service(appsv1.SchemeGroupVersion.WithKind("DaemonSet"), func(o *appsv1.DaemonSet) *corev1.PodTemplateSpec { return &o.Spec.Template }),
	service(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), func(o *appsv1.ReplicaSet) *corev1.PodTemplateSpec { return &o.Spec.Template }),
	service(corev1.SchemeGroupVersion.WithKind("ReplicationController"), func(o *corev1.ReplicationController) *corev1.PodTemplateSpec { return o.Spec.Template }),
	service(batchv1.SchemeGroupVersion.WithKind("CronJob"), func(o *batchv1.CronJob) *corev1.PodTemplateSpec { return &o.Spec.JobTemplate.Spec.Template }),
}

func isService(controller *metav1.OwnerReference) bool {
	for _, kind := range serviceKinds {
		if kind.GroupVersionKind == schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind) {
			return true
		}
	}
	return false
}

// Consumer reads which claims a service names.
func Consumer(object metav1.Object) ownerref.Consumer {
	out := ownerref.Consumer{Identity: ownerref.Identity{Name: object.GetName(), UID: object.GetUID()}}
	for _, kind := range serviceKinds {
		if template := kind.template(object); template != nil {
			out.Kind, out.Claims = kind.Kind, claimNames(template.Spec.Volumes)
		}
	}
	if set, ok := object.(*appsv1.StatefulSet); ok {
		for _, template := range set.Spec.VolumeClaimTemplates {
			out.Claims = append(out.Claims, template.Name+"-"+set.Name+"-")
		}
	}
	return out
}
