package argo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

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

func read(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	// A missing object is a Status; a missing resource type is a bare 404.
	if err := result.Error(); apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
		return nil, ErrNotInstalled
	} else if err != nil {
		return nil, err
	}
	return result.Raw()
}

// Get reads one Workflow.
func (c *Client) Get(ctx context.Context, namespace, name string) (*Workflow, error) {
	body, err := read(ctx, c.request(namespace, metav1.ListOptions{}).Name(name))
	if err != nil {
		return nil, err
	}
	return Unmarshal[Workflow](body)
}

// Page is one page of a list. Its items are left for the caller to Unmarshal one at a time.
type Page struct {
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

// List reads one page from a namespace, or from all if namespace is empty.
func (c *Client) List(ctx context.Context, namespace string, opts metav1.ListOptions) (*Page, error) {
	body, err := read(ctx, c.request(namespace, opts))
	if err != nil {
		return nil, err
	}
	var page Page
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, fmt.Errorf("decode a list of Workflows: %w", err)
	}
	return &page, nil
}

// Watch streams the Workflows of all namespaces, as *Workflow.
func (c *Client) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	body, err := c.request("", opts).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(&eventDecoder{body: body, json: json.NewDecoder(body)}, reporter), nil
}

type eventDecoder struct {
	body io.Closer
	json *json.Decoder
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := d.json.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		var status metav1.Status
		return event.Type, &status, json.Unmarshal(event.Object, &status)
	}
	wf, err := Unmarshal[Workflow](event.Object)
	return event.Type, wf, err
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

// GetObjectKind lets a Workflow travel in a watch event.
func (*Workflow) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares the spec and status, which nothing changes after decoding.
func (w *Workflow) DeepCopyObject() runtime.Object {
	return &Workflow{ObjectMeta: *w.DeepCopy(), Spec: w.Spec, Status: w.Status}
}
