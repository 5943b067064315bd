package live

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// catalog knows which optional kinds the cluster serves, and at which version. One request, which needs no right, covers
// them all. To try each kind would not do: the API server refuses a caller without its right even if it is not installed.
type catalog struct {
	config    *rest.Config
	discovery rest.Interface
	// kinds are those that have been asked for.
	kinds []schema.GroupResource

	versions  atomic.Pointer[map[schema.GroupResource]string]
	firstRead singleflight.Group
}

func (c *catalog) refresh(ctx context.Context) error {
	body, err := c.discovery.Get().AbsPath("/apis").SetHeader("Accept", discovery.AcceptV2).DoRaw(ctx)
	var list discoveryv2.APIGroupDiscoveryList
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return fmt.Errorf("find out which kinds are installed: %w", err)
	}
	versions := map[schema.GroupResource]string{}
	for _, group := range list.Items {
		// The preferred version is listed first, so it is stored last.
		for _, version := range slices.Backward(group.Versions) {
			for _, resource := range version.Resources {
				if kind := (schema.GroupResource{Group: group.Name, Resource: resource.Resource}); slices.Contains(c.kinds, kind) {
					versions[kind] = version.Version
				}
			}
		}
	}
	c.versions.Store(&versions)
	return nil
}

// client goes by the last refresh, so a kind that is not installed costs no request.
func (c *catalog) client(ctx context.Context, kind schema.GroupResource) (rest.Interface, error) {
	if c.versions.Load() == nil {
		_, err, _ := c.firstRead.Do("", func() (any, error) { return nil, c.refresh(ctx) })
		if err != nil {
			return nil, err
		}
	}
	version, served := (*c.versions.Load())[kind]
	if !served {
		return nil, fmt.Errorf("the CRD %s %w", kind, stream.ErrNotInstalled)
	}
	return stream.NewClient(c.config, schema.GroupVersion{Group: kind.Group, Version: version})
}

type object interface {
	metav1.Object
	runtime.Object
}

// optional reads a kind that may not be installed.
func optional[O object](c *catalog, kind schema.GroupResource, parse func([]byte) (O, error)) Source {
	c.kinds = append(c.kinds, kind)
	return Source{
		Resource: kind,
		List: func(ctx context.Context, namespace string, visit func(metav1.Object)) (string, error) {
			client, err := c.client(ctx, kind)
			if err != nil {
				return "", err
			}
			return stream.List(ctx, client, kind.Resource, namespace, metav1.ListOptions{}, func(data []byte) error {
				parsed, err := parse(data)
				if err == nil {
					visit(parsed)
				}
				return err
			})
		},
		Watch: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			client, err := c.client(ctx, kind)
			if err != nil {
				return nil, err
			}
			return stream.Watch(ctx, client, kind.Resource, opts, parse)
		},
	}
}
