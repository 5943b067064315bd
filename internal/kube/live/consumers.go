package live

import (
	"context"
	"errors"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/custom"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// consumerSources are the kinds that facts.Consumer reads.
func consumerSources(kube kubernetes.Interface, installed *catalog) []Source {
	apps, batch := kube.AppsV1().RESTClient(), kube.BatchV1().RESTClient()
	sources := []Source{
		BuiltIn[appsv1.Deployment](apps, appsv1.Resource("deployments")),
		BuiltIn[appsv1.StatefulSet](apps, appsv1.Resource("statefulsets")),
		BuiltIn[appsv1.DaemonSet](apps, appsv1.Resource("daemonsets")),
		BuiltIn[appsv1.ReplicaSet](apps, appsv1.Resource("replicasets")),
		BuiltIn[corev1.ReplicationController](kube.CoreV1().RESTClient(), corev1.Resource("replicationcontrollers")),
		BuiltIn[batchv1.CronJob](batch, batchv1.Resource("cronjobs")),
		withGet(BuiltIn[batchv1.Job](batch, batchv1.Resource("jobs"))),
		optional(installed, wfv1.Resource("workflowtemplates"), argo.ParseWorkflow),
		optional(installed, wfv1.Resource("cronworkflows"), argo.ParseWorkflow),
		clusterWide(optional(installed, wfv1.Resource("clusterworkflowtemplates"), argo.ParseWorkflow)),
	}
	for _, kind := range custom.Kinds {
		sources = append(sources, withGet(optional(installed, kind.GroupResource(), kind.Parse)))
	}
	return sources
}

func withGet(source Source) Source {
	source.NeedsGet = true
	return source
}

// clusterWide is for a kind that has no namespace, and so bears on the claims of all.
func clusterWide(source Source) Source {
	list := source.List
	source.ClusterWide = true
	source.List = func(ctx context.Context, _ string, visit func(metav1.Object)) (string, error) {
		return list(ctx, metav1.NamespaceNone, visit)
	}
	return source
}

// Unfinished reports whether a job or a clone still has work to do.
func (l Reader) Unfinished(ctx context.Context, namespace string, task ownerref.Consumer) (bool, error) {
	if kind, isCustom := custom.Named(task.Kind); isCustom {
		job, err := l.custom(ctx, kind, namespace, task.Identity)
		return job != nil && job.Claims != "", err
	}
	if task.Kind == "Job" {
		job, err := byUID(ctx, "Job", task.Identity, l.Batch.Jobs(namespace).Get, func(job *batchv1.Job) ownerref.Consumer { return facts.Consumer(job) })
		return job != nil && job.Claims != "", err
	}
	clone, err := l.Claim(ctx, namespace, task.Identity)
	return clone != nil && clone.Source != "", err
}

// Exists reports whether the custom resource that controls a pod is still there.
func (l Reader) Exists(ctx context.Context, namespace string, controller ownerref.Consumer) (bool, error) {
	kind, _ := custom.Named(controller.Kind)
	found, err := l.custom(ctx, kind, namespace, controller.Identity)
	// One that is being deleted is given no kind.
	return found != nil && found.Kind != "", err
}

func (l Reader) custom(ctx context.Context, kind custom.Kind, namespace string, id ownerref.Identity) (*ownerref.Consumer, error) {
	client, err := l.catalog.client(kind.GroupResource())
	if errors.Is(err, stream.ErrNotInstalled) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	get := func(ctx context.Context, name string, _ metav1.GetOptions) (metav1.Object, error) {
		body, err := stream.Request(client, kind.Resource, namespace, metav1.ListOptions{}).Name(name).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		return kind.Parse(body)
	}
	return byUID(ctx, kind.Name, id, get, facts.Consumer)
}
