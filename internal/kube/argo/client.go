package argo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// ErrNotInstalled means that the cluster does not serve Workflows at all.
var ErrNotInstalled = errors.New("the Argo Workflow CRD (workflows.argoproj.io) is not installed")

// Workflows is what both programs ask of a Client.
type Workflows interface {
	Get(ctx context.Context, namespace, name string) (*Workflow, error)
	Probe(ctx context.Context, namespace string) error
	List(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(*Workflow)) (metav1.ListMeta, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

// Client reads Workflows.
type Client struct{ rest rest.Interface }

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
	return &Client{rest: client}, nil
}

func (c *Client) request(namespace string, opts metav1.ListOptions) *rest.Request {
	return c.rest.Get().NamespaceIfScoped(namespace, namespace != "").Resource(workflow.WorkflowPlural).
		SpecificallyVersionedParams(&opts, scheme.ParameterCodec, schema.GroupVersion{Version: "v1"})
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
	result := c.request(namespace, metav1.ListOptions{}).Name(name).Do(ctx)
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

// List visits one page of Workflows. Only one is in memory at a time, as each may take a megabyte.
func (c *Client) List(ctx context.Context, namespace string, opts metav1.ListOptions, visit func(*Workflow)) (metav1.ListMeta, error) {
	var meta metav1.ListMeta
	body, err := c.request(namespace, opts).Stream(ctx)
	if err != nil {
		return meta, noteMissingCRD(err)
	}
	defer body.Close()
	decoder := json.NewDecoder(body)
	err = eachMember(decoder, func() error {
		switch key, err := decoder.Token(); {
		case err != nil:
			return err
		case key == "metadata":
			return decoder.Decode(&meta)
		case key == "items":
			return eachMember(decoder, func() error { return visitNext(decoder, visit) })
		default:
			return decoder.Decode(&json.RawMessage{})
		}
	})
	if err != nil {
		return meta, fmt.Errorf("read a list of Workflows: %w", err)
	}
	return meta, nil
}

// eachMember calls read for each member of the object or array that comes next.
func eachMember(decoder *json.Decoder, read func() error) error {
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		err = read()
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}

func visitNext(decoder *json.Decoder, visit func(*Workflow)) error {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil {
		return err
	}
	wf, err := ParseWorkflow(raw)
	if err == nil {
		visit(wf)
	}
	return err
}
