package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// ConsumerSources are the kinds that facts.Consumer reads. Argo's may not be installed.
func ConsumerSources(kube kubernetes.Interface, workflows *argo.Client) []Source {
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

// Usages reads some claims of a namespace, and then all that could want them. It fails if any kind cannot be read.
func (l Reader) Usages(ctx context.Context, namespace string, names []string) ([]ownerref.Usage, error) {
	var usages []ownerref.Usage
	var clones []ownerref.Consumer
	// each calls add for the claims that an object names.
	each := func(named []string, add func(*ownerref.Usage)) {
		for i := range usages {
			if slices.ContainsFunc(usages[i].Claim.LookupKeys(), func(key string) bool { return slices.Contains(named, key) }) {
				add(&usages[i])
			}
		}
	}
	addConsumer := func(c ownerref.Consumer) {
		each(c.Claims, func(u *ownerref.Usage) { u.Consumers = append(u.Consumers, c) })
	}

	err := list(ctx, BuiltIn[corev1.PersistentVolumeClaim](l.Core.RESTClient(), "persistentvolumeclaims"), namespace, func(object metav1.Object) {
		claim := facts.Claim(object.(*corev1.PersistentVolumeClaim))
		if slices.Contains(names, claim.Name) {
			usages = append(usages, ownerref.Usage{Claim: claim, Workflows: map[types.UID]*ownerref.Workflow{}})
		}
		if slices.Contains(names, claim.Source) {
			clones = append(clones, claim.AsClone())
		}
	})
	if err != nil || len(usages) == 0 {
		return nil, err
	}
	for _, clone := range clones {
		addConsumer(clone)
	}
	for _, source := range l.Consumers {
		err = errors.Join(err, list(ctx, source, namespace, func(object metav1.Object) { addConsumer(facts.Consumer(object)) }))
	}
	err = errors.Join(err, list(ctx, BuiltIn[corev1.Pod](l.Core.RESTClient(), "pods"), namespace, func(object metav1.Object) {
		pod := facts.Pod(object.(*corev1.Pod))
		each(pod.Claims, func(u *ownerref.Usage) { u.Pods = append(u.Pods, pod) })
	}))
	err = errors.Join(err, list(ctx, Argo(l.Workflows, "workflows"), namespace, func(object metav1.Object) {
		wf := facts.Workflow(object.(*argo.Workflow))
		add := func(u *ownerref.Usage) { u.Workflows[wf.UID] = &wf }
		each(wf.Mentions(), add)
		for i, u := range usages {
			if slices.Contains(u.Claim.FormerOwners(), wf.UID) || slices.Contains(u.Related(), wf.Identity) {
				add(&usages[i])
			}
		}
	}))
	ns, nsErr := l.Namespace(ctx, namespace)
	for i := range usages {
		usages[i].Namespace = ns
	}
	return usages, errors.Join(err, nsErr)
}

// list takes a kind that is not installed to have no objects.
func list(ctx context.Context, source Source, namespace string, visit func(metav1.Object)) error {
	if _, err := source.List(ctx, namespace, visit); err != nil && !errors.Is(err, argo.ErrNotInstalled) {
		return fmt.Errorf("list %s: %w", source.Resource, err)
	}
	return nil
}
