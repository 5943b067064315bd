// Package client is the plugin's way to the API server. It pages, shows progress, and names any right that the user lacks.
package client

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// Client lists objects a page at a time. An empty namespace means all of them.
type Client struct {
	Kube      kubernetes.Interface
	Workflows argo.Workflows
	// These are streamed, as a page of them can take hundreds of megabytes.
	Consumers []live.Source
	Pods      live.Source
	Progress  *display.Progress
	// As connects as another user, by impersonation.
	As func(user string) (kubernetes.Interface, error)
}

// Each visits every item of a list. O is the type of L's items.
func Each[O metav1.Object, L runtime.Object](ctx context.Context, c Client, resource string, list func(context.Context, metav1.ListOptions) (L, error), visit func(O)) error {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) { return list(ctx, opts) })
	pages.PageBufferSize = 1
	activity := "Reading " + resource
	return NamePermission(pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object, ok := item.(O)
		if !ok {
			return fmt.Errorf("the list holds a %T", item)
		}
		c.Progress.Step(activity)
		visit(object)
		return nil
	}), "list", resource)
}

// EachClaim visits claims in the order of namespace and name.
func (c Client) EachClaim(ctx context.Context, namespace string, visit func(*corev1.PersistentVolumeClaim)) error {
	err := Each(ctx, c, "persistentvolumeclaims", c.Kube.CoreV1().PersistentVolumeClaims(namespace).List, visit)
	if apierrors.IsForbidden(err) && (namespace == "" || namespace == metav1.NamespaceDefault) {
		return fmt.Errorf("%w\nTo work in a namespace of your own, give -n NAMESPACE", err)
	}
	return err
}

// Namespaces gets a single namespace by name, since a tenant may not list them.
func (c Client) Namespaces(ctx context.Context, namespace string) ([]*corev1.Namespace, error) {
	if namespace != "" {
		ns, err := c.Kube.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
		if err != nil {
			return nil, NamePermission(err, "get", "namespaces")
		}
		return []*corev1.Namespace{ns}, nil
	}
	var all []*corev1.Namespace
	err := Each(ctx, c, "namespaces", c.Kube.CoreV1().Namespaces().List, func(ns *corev1.Namespace) { all = append(all, ns) })
	return all, err
}

// EachOf visits every object of a source.
func (c Client) EachOf(ctx context.Context, source live.Source, namespace string, visit func(metav1.Object)) error {
	activity := "Reading " + source.Resource.Resource
	_, err := source.List(ctx, namespace, func(object metav1.Object) {
		c.Progress.Step(activity)
		visit(object)
	})
	return NamePermission(err, "list", source.Resource.String())
}

// EachWorkflow visits every Workflow.
func (c Client) EachWorkflow(ctx context.Context, namespace string, visit func(*argo.Workflow)) error {
	return c.EachOf(ctx, live.Argo(c.Workflows), namespace, func(object metav1.Object) { visit(object.(*argo.Workflow)) })
}
