package node

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (n *Node) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	patch, err := json.Marshal(map[string]corev1.PodStatus{"status": status})
	if err != nil {
		return err
	}
	return retry(ctx, func() error {
		_, err := n.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

func running(pod *corev1.Pod, ready bool) corev1.PodStatus {
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	return podStatus(pod, corev1.PodRunning, state, ready)
}

// ended is the status of a pod whose containers have exited, with failure if they did not succeed.
func ended(pod *corev1.Pod, failure error) corev1.PodStatus {
	phase, exit := corev1.PodSucceeded, corev1.ContainerStateTerminated{StartedAt: pod.CreationTimestamp, FinishedAt: metav1.Now(), Reason: "Completed"}
	if failure != nil {
		phase, exit.ExitCode, exit.Reason, exit.Message = corev1.PodFailed, 1, "Error", failure.Error()
	}
	return podStatus(pod, phase, corev1.ContainerState{Terminated: &exit}, false)
}

func podStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, ready bool) corev1.PodStatus {
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	status := corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{condition}}
	for _, c := range pod.Spec.InitContainers {
		done := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: pod.CreationTimestamp}}
		status.InitContainerStatuses = append(status.InitContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: done})
	}
	for _, c := range pod.Spec.Containers {
		own := *state.DeepCopy()
		// Argo reads a failure of its own sidecar as an Error, not as the step having Failed.
		if c.Name == "wait" && own.Terminated != nil {
			own.Terminated.ExitCode, own.Terminated.Reason, own.Terminated.Message = 0, "Completed", ""
		}
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: own, Ready: ready})
	}
	return status
}
