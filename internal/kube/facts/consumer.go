package facts

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/custom"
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

// Consumer reads which claims a service, a Job, a template or a schedule of Argo's, or a custom resource names. One that has ended names none.
func Consumer(object metav1.Object) ownerref.Consumer {
	out := ownerref.Consumer{Identity: ownerref.Identity{Name: object.GetName(), UID: object.GetUID()}}
	if object.GetDeletionTimestamp() != nil {
		return out
	}
	var template *corev1.PodTemplateSpec
	var names []string
	switch o := object.(type) {
	case *argo.Workflow:
		out.Kind = o.Kind
		readTemplate(o, nameSet{}, &out)
		return out
	case *custom.Object:
		readCustom(o, &out)
		return out
	case *batchv1.Job:
		if out.Kind, out.Task = "Job", true; !slices.ContainsFunc(o.Status.Conditions, endsJob) {
			template = &o.Spec.Template
		}
	case *appsv1.StatefulSet:
		for _, claim := range o.Spec.VolumeClaimTemplates {
			names = append(names, clip(claim.Name+"-"+o.Name+"-"), sourceClaim(&claim.Spec, o.Namespace))
		}
	}
	for _, kind := range serviceKinds {
		if found := kind.template(object); found != nil {
			out.Kind, template = kind.Kind, found
		}
	}
	if template != nil {
		readPodTemplate(object, template, names, &out)
	}
	return out
}

// readPodTemplate adds the claims that a workload's pods mount, and those that they may pass on to pods of their own, as spark-submit does.
func readPodTemplate(workload metav1.Object, template *corev1.PodTemplateSpec, mounts []string, out *ownerref.Consumer) {
	for _, volume := range template.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			mounts = append(mounts, sourceClaim(&volume.Ephemeral.VolumeClaimTemplate.Spec, workload.GetNamespace()))
		}
	}
	mounts = slices.DeleteFunc(mounts, func(name string) bool { return name == "" })
	mounts, excess := capMounts(append(mounts, claimNames(template.Spec.Volumes)...))

	found := nameSet{}
	// KServe notes a model's place here, and adds the volume only to the pods.
	for _, annotation := range template.Annotations {
		found.addClaimPaths([]byte(annotation))
	}
	if !isARevision(workload) {
		found.addCommands(slices.Concat(template.Spec.InitContainers, template.Spec.Containers))
	}
	excess = cmp.Or(found.excess(), excess)
	for _, name := range mounts {
		found[name] = true
	}
	setNames(out, found, excess)
}

// isARevision is true of the ReplicaSets of a Deployment, which keeps ten old ones. Their words would take ten times the memory.
func isARevision(workload metav1.Object) bool {
	_, isAReplicaSet := workload.(*appsv1.ReplicaSet)
	controller := metav1.GetControllerOfNoCopy(workload)
	return isAReplicaSet && controller != nil && isService(controller)
}

func (s nameSet) addCommands(containers []corev1.Container) {
	for _, container := range containers {
		for _, argument := range slices.Concat(container.Command, container.Args) {
			s.addText([]byte(argument))
		}
		for _, variable := range container.Env {
			s.addText([]byte(variable.Value))
		}
	}
}

func endsJob(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
}
