package live

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// consumerSources are the kinds that facts.Consumer reads. Argo's may not be installed.
func consumerSources(kube kubernetes.Interface, workflows *argo.Client) []Source {
	apps, batch := kube.AppsV1().RESTClient(), kube.BatchV1().RESTClient()
	return []Source{
		BuiltIn[appsv1.Deployment](apps, "deployments"),
		BuiltIn[appsv1.StatefulSet](apps, "statefulsets"),
		BuiltIn[appsv1.DaemonSet](apps, "daemonsets"),
		BuiltIn[appsv1.ReplicaSet](apps, "replicasets"),
		BuiltIn[corev1.ReplicationController](kube.CoreV1().RESTClient(), "replicationcontrollers"),
		BuiltIn[batchv1.CronJob](batch, "cronjobs"),
		BuiltIn[batchv1.Job](batch, "jobs"),
		Argo(workflows.For("workflowtemplates"), "workflowtemplates.argoproj.io"),
		Argo(workflows.For("cronworkflows"), "cronworkflows.argoproj.io"),
	}
}

// Unfinished reports whether a Job or a clone still has work to do.
func (l Reader) Unfinished(ctx context.Context, namespace string, task ownerref.Consumer) (bool, error) {
	if task.Kind == "Job" {
		job, err := byUID(ctx, "Job", task.Identity, l.Batch.Jobs(namespace).Get, func(job *batchv1.Job) ownerref.Consumer { return facts.Consumer(job) })
		return job != nil && len(job.Claims) > 0, err
	}
	clone, err := l.Claim(ctx, namespace, task.Identity)
	return clone != nil && clone.Source != "", err
}
