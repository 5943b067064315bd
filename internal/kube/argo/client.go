package argo

import (
	"context"
	"fmt"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// ErrNotInstalled means that the cluster does not serve Workflows at all.
var ErrNotInstalled = fmt.Errorf("the Argo Workflow CRD (workflows.argoproj.io) %w", stream.ErrNotInstalled)

// Workflows is what both programs ask of a Client.
type Workflows interface {
	Get(ctx context.Context, namespace, name string) (*Workflow, error)
	GetMetadata(ctx context.Context, namespace, name string) (*Workflow, error)
	Probe(ctx context.Context, namespace string) error
	List(ctx context.Context, namespace string, visit func(*Workflow)) (string, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

// Client reads Workflows.
type Client struct{ rest rest.Interface }

// NewClient makes no request, so it works before the CRD exists.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := stream.NewClient(config, wfv1.SchemeGroupVersion)
	return &Client{client}, err
}

func (c *Client) request(namespace string, opts metav1.ListOptions) *rest.Request {
	return stream.Request(c.rest, workflow.WorkflowPlural, namespace, opts)
}

// noteMissingCRD tells a missing resource type, which is a bare 404, from a missing object, which is a Status.
func noteMissingCRD(err error) error {
	if apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
		return ErrNotInstalled
	}
	return err
}

// Get reads one Workflow.
func (c *Client) Get(ctx context.Context, namespace, name string) (*Workflow, error) {
	return read(ctx, c.request(namespace, metav1.ListOptions{}).Name(name))
}

// GetMetadata reads a Workflow without its spec and status, which may take a megabyte.
func (c *Client) GetMetadata(ctx context.Context, namespace, name string) (*Workflow, error) {
	return read(ctx, c.request(namespace, metav1.ListOptions{}).Name(name).SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"))
}

func read(ctx context.Context, request *rest.Request) (*Workflow, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, noteMissingCRD(err)
	}
	body, _ := result.Raw()
	return ParseWorkflow(body)
}

// Probe fails unless the Workflows of a namespace, or of all if it is empty, can be listed.
func (c *Client) Probe(ctx context.Context, namespace string) error {
	return noteMissingCRD(c.request(namespace, metav1.ListOptions{Limit: 1}).Do(ctx).Error())
}

// List visits the Workflows of a namespace, or of all if it is empty, and returns the list's resourceVersion.
func (c *Client) List(ctx context.Context, namespace string, visit func(*Workflow)) (string, error) {
	version, err := stream.List(ctx, c.rest, workflow.WorkflowPlural, namespace, metav1.ListOptions{}, func(data []byte) error {
		wf, err := ParseWorkflow(data)
		if err == nil {
			visit(wf)
		}
		return err
	})
	return version, noteMissingCRD(err)
}

// Watch streams the Workflows of all namespaces, as *Workflow.
func (c *Client) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return stream.Watch(ctx, c.rest, workflow.WorkflowPlural, opts, ParseWorkflow)
}
