package inventory

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

// workloads finds the service that wants a claim, even while it has no pods.
// A key is a claim's name or, ending in a dash, the stem of a StatefulSet's claims.
type workloads map[string]string

func (w workloads) wanting(claim string) string {
	stem := claim[:strings.LastIndex(claim, "-")+1]
	if _, err := strconv.Atoi(claim[len(stem):]); err != nil {
		return w[claim]
	}
	return cmp.Or(w[claim], w[stem])
}

func (inv *Inventory) addWorkload(kind string, meta metav1.ObjectMeta, pod *corev1.PodTemplateSpec, keys ...string) {
	s := inv.sites[meta.Namespace]
	if s == nil || pod == nil {
		return
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			keys = append(keys, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	for _, key := range keys {
		if s.workloads == nil {
			s.workloads = workloads{}
		}
		s.workloads[key] = cmp.Or(s.workloads[key], kind+" "+meta.Name)
	}
}

func (inv *Inventory) loadWorkloads(ctx context.Context, r client.Client, namespace string) error {
	apps := r.Kube.AppsV1()
	for _, err := range []error{
		client.Each(ctx, r, "deployments", apps.Deployments(namespace).List, func(o *appsv1.Deployment) {
			inv.addWorkload("Deployment", o.ObjectMeta, &o.Spec.Template)
		}),
		client.Each(ctx, r, "statefulsets", apps.StatefulSets(namespace).List, func(o *appsv1.StatefulSet) {
			var stems []string
			for _, template := range o.Spec.VolumeClaimTemplates {
				stems = append(stems, template.Name+"-"+o.Name+"-")
			}
			inv.addWorkload("StatefulSet", o.ObjectMeta, &o.Spec.Template, stems...)
		}),
		client.Each(ctx, r, "daemonsets", apps.DaemonSets(namespace).List, func(o *appsv1.DaemonSet) {
			inv.addWorkload("DaemonSet", o.ObjectMeta, &o.Spec.Template)
		}),
		client.Each(ctx, r, "replicasets", apps.ReplicaSets(namespace).List, func(o *appsv1.ReplicaSet) {
			inv.addWorkload("ReplicaSet", o.ObjectMeta, &o.Spec.Template)
		}),
		client.Each(ctx, r, "replicationcontrollers", r.Kube.CoreV1().ReplicationControllers(namespace).List, func(o *corev1.ReplicationController) {
			inv.addWorkload("ReplicationController", o.ObjectMeta, o.Spec.Template)
		}),
		client.Each(ctx, r, "cronjobs", r.Kube.BatchV1().CronJobs(namespace).List, func(o *batchv1.CronJob) {
			inv.addWorkload("CronJob", o.ObjectMeta, &o.Spec.JobTemplate.Spec.Template)
		}),
	} {
		if refused, ok := errors.AsType[*client.PermissionError](err); ok {
			inv.unreadWorkloads = append(inv.unreadWorkloads, refused.Resource)
		} else if err != nil {
			return err
		}
	}
	if len(inv.unreadWorkloads) > 0 {
		inv.Warnings = append(inv.Warnings, "a service without pods may go unnoticed, so no claim is called likely-leaked or can be adopted: you need permission to list "+strings.Join(inv.unreadWorkloads, ", "))
	}
	return nil
}
