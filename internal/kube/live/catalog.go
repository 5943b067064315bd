package live

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// catalog knows which optional kinds the cluster serves, and at which version. It asks discovery, which needs no right.
// Listing a kind could not tell: without the right, the answer is 403 even if the CRD is absent.
type catalog struct {
	config    *rest.Config
	discovery discovery.DiscoveryInterface
	// kinds are those that have been asked for.
	kinds []schema.GroupResource

	versions  atomic.Pointer[map[schema.GroupResource]string]
	firstRead singleflight.Group
}

func (c *catalog) refresh() error {
	served, err := discovery.ServerPreferredResources(c.discovery)
	if c.leavesDoubt(err) {
		return fmt.Errorf("find out which kinds are installed: %w", err)
	}
	versions := map[schema.GroupResource]string{}
	for _, list := range served {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if kind := version.WithResource(resource.Name).GroupResource(); slices.Contains(c.kinds, kind) {
				versions[kind] = version.Version
			}
		}
	}
	c.versions.Store(&versions)
	return nil
}

// leavesDoubt is false if only other groups have failed, as a metrics server's often does.
func (c *catalog) leavesDoubt(err error) bool {
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	for version := range failed {
		if slices.ContainsFunc(c.kinds, func(kind schema.GroupResource) bool { return kind.Group == version.Group }) {
			return true
		}
	}
	return err != nil && !isPartial
}

// client goes by the last refresh, so a kind that is not installed costs no request.
func (c *catalog) client(kind schema.GroupResource) (rest.Interface, error) {
	if c.versions.Load() == nil {
		_, err, _ := c.firstRead.Do("", func() (any, error) { return nil, c.refresh() })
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
			client, err := c.client(kind)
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
			client, err := c.client(kind)
			if err != nil {
				return nil, err
			}
			return stream.Watch(ctx, client, kind.Resource, opts, parse)
		},
	}
}
