package argo

import (
	"context"
	"errors"
	"fmt"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// ErrNotInstalled means that the cluster does not serve Workflows at all.
var ErrNotInstalled = errors.New("the Argo Workflow CRD (workflows.argoproj.io) is not installed")

// Workflows is what both programs ask of a Client.
type Workflows interface {
	Get(ctx context.Context, namespace, name string) (*Workflow, error)
	GetMetadata(ctx context.Context, namespace, name string) (*Workflow, error)
	Probe(ctx context.Context, namespace string) error
	List(ctx context.Context, namespace string, visit func(*Workflow)) (string, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

// Client reads Workflows.
type Client struct {
	rest     rest.Interface
	resource string
}

// For is a client for another of Argo's resources, such as "cronworkflows".
func (c *Client) For(resource string) *Client { return &Client{c.rest, resource} }

// NewClient makes no request, so it works before the CRD exists.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &wfv1.SchemeGroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a Workflow client: %w", err)
	}
	return &Client{client, workflow.WorkflowPlural}, nil
}

func (c *Client) request(namespace string, opts metav1.ListOptions) *rest.Request {
	return stream.Request(c.rest, c.resource, namespace, opts)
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
	version, err := stream.List(ctx, c.rest, c.resource, namespace, metav1.ListOptions{}, func(data []byte) error {
		wf, err := ParseWorkflow(data)
		if err == nil {
			visit(wf)
		}
		return err
	})
	return version, noteMissingCRD(err)
}
