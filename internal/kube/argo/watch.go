package argo

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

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
	wf, err := ParseWorkflow(event.Object)
	return event.Type, wf, err
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

// GetObjectKind lets a Workflow travel in a watch event.
func (*Workflow) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares the spec and status, which nothing changes after decoding.
func (w *Workflow) DeepCopyObject() runtime.Object {
	return &Workflow{Kind: w.Kind, ObjectMeta: *w.DeepCopy(), Spec: w.Spec, Status: w.Status, TooDense: w.TooDense}
}
