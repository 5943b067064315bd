package inventory

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

func (inv *Inventory) addConsumer(object metav1.Object) {
	if around := inv.namespaces[object.GetNamespace()]; around != nil {
		consumer := facts.Consumer(object)
		for _, key := range consumer.Claims {
			around.consumers[key] = append(around.consumers[key], consumer)
		}
	}
}

func (inv *Inventory) loadWorkloads(ctx context.Context, c client.Client, namespace string) error {
	apps := c.Kube.AppsV1()
	for _, err := range []error{
		client.Each(ctx, c, "deployments", apps.Deployments(namespace).List, inv.addConsumer),
		client.Each(ctx, c, "statefulsets", apps.StatefulSets(namespace).List, inv.addConsumer),
		client.Each(ctx, c, "daemonsets", apps.DaemonSets(namespace).List, inv.addConsumer),
		client.Each(ctx, c, "replicasets", apps.ReplicaSets(namespace).List, inv.addConsumer),
		client.Each(ctx, c, "replicationcontrollers", c.Kube.CoreV1().ReplicationControllers(namespace).List, inv.addConsumer),
		client.Each(ctx, c, "cronjobs", c.Kube.BatchV1().CronJobs(namespace).List, inv.addConsumer),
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
