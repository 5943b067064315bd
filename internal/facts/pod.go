package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// mainContainer is Argo's name for the container that does a step's work.
const mainContainer = "main"

// Pod reads a pod.
func Pod(pod *corev1.Pod) ownerref.Pod {
	out := ownerref.Pod{
		Identity: ownerref.Identity{Name: pod.Name, UID: pod.UID},
		Finished: pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && !slices.Contains(out.Claims, source.ClaimName) {
			out.Claims = append(out.Claims, source.ClaimName)
		}
	}
	switch controller := metav1.GetControllerOfNoCopy(pod); {
	case controller == nil:
	case ownerref.IsWorkflow(*controller):
		out.Workflow = ownerref.Identity{Name: controller.Name, UID: controller.UID}
		out.Policy = policy(pod.Annotations, pod.Labels)
		out.HasCacheKey = metav1.HasAnnotation(pod.ObjectMeta, cacheKeyAnnotation)
		out.Step = step(pod)
	default:
		out.Service = isService(controller)
	}
	return out
}

func isService(controller *metav1.OwnerReference) bool {
	switch controller.APIVersion + " " + controller.Kind {
	case "apps/v1 ReplicaSet", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "v1 ReplicationController":
		return true
	default:
		return false
	}
}

func step(pod *corev1.Pod) *ownerref.Step {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == mainContainer })
	if i < 0 {
		return nil
	}
	argv := slices.Concat(pod.Spec.Containers[i].Command, pod.Spec.Containers[i].Args)
	var found *ownerref.Step
	if action, ok := resourceAction(argv); ok {
		found = resourceStep(pod, action)
	} else if flagValue(argv, "type") == "CONTAINER" {
		found = driverStep(flagValue(argv, "container"), flagValue(argv, "task"))
	}
	return during(found, pod.CreationTimestamp.Time, endOfMain(pod), pod.Status.Phase == corev1.PodFailed)
}

// during dates a step's attempt. A failed step is no evidence: the usual cause is that the claim was there already.
func during(step *ownerref.Step, started, ended time.Time, failed bool) *ownerref.Step {
	switch {
	case step == nil || step.Attempt == nil:
	case failed:
		step.Attempt = nil
	default:
		step.Attempt.Started, step.Attempt.Ended = started, ended
	}
	return step
}

func endOfMain(pod *corev1.Pod) time.Time {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == mainContainer && status.State.Terminated != nil {
			return status.State.Terminated.FinishedAt.Time
		}
	}
	return time.Time{}
}
