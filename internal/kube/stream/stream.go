// Package stream reads lists and watches from the API server one object at a time. A typed client
// decodes a whole page at once, and a page of some tenants' objects takes hundreds of megabytes.
package stream

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	kjson "sigs.k8s.io/json"
)

// Request asks for a resource of one namespace, or of all if that is empty.
func Request(client rest.Interface, resource, namespace string, opts metav1.ListOptions) *rest.Request {
	return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).
		SpecificallyVersionedParams(&opts, scheme.ParameterCodec, schema.GroupVersion{Version: "v1"})
}

// List visits the JSON of every object of a resource, and returns the list's resourceVersion.
func List(ctx context.Context, client rest.Interface, resource, namespace string, opts metav1.ListOptions, visit func([]byte) error) (string, error) {
	var resourceVersion string
	// The items are visited as they are read, so the pager gets pages that hold none.
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		meta, err := page(ctx, Request(client, resource, namespace, opts), visit)
		resourceVersion = meta.ResourceVersion
		return &metav1.List{ListMeta: meta}, err
	})
	// To start again would visit some objects twice.
	pages.FullListIfExpired = false
	_, _, err := pages.List(ctx, opts)
	return resourceVersion, err
}

// Into adapts a visitor of built-in objects to List.
func Into[O any](visit func(*O)) func([]byte) error {
	return func(data []byte) error {
		var object O
		err := kjson.UnmarshalCaseSensitivePreserveInts(data, &object)
		if err == nil {
			visit(&object)
		}
		return err
	}
}

func page(ctx context.Context, request *rest.Request, visit func([]byte) error) (metav1.ListMeta, error) {
	var meta metav1.ListMeta
	body, err := request.SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return meta, err
	}
	defer body.Close()
	decoder := json.NewDecoder(body)
	var raw json.RawMessage
	err = EachMember(decoder, func() error {
		switch key, err := decoder.Token(); {
		case err != nil:
			return err
		case key == "metadata":
			return decoder.Decode(&meta)
		case key == "items":
			return EachMember(decoder, func() error {
				if err := decoder.Decode(&raw); err != nil {
					return err
				}
				return visit(raw)
			})
		default:
			return decoder.Decode(&raw)
		}
	})
	if err != nil {
		return meta, fmt.Errorf("read a list: %w", err)
	}
	return meta, nil
}

// EachMember calls read for each member of the object or array that comes next. There are none in a null.
func EachMember(decoder *json.Decoder, read func() error) error {
	start, err := decoder.Token()
	if start == nil {
		return err
	}
	for err == nil && decoder.More() {
		err = read()
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}
