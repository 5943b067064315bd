package live

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// Survey reads a namespace, and all in it that could want a claim. It fails if any kind cannot be read.
func (l Reader) Survey(ctx context.Context, namespace string) (*index.Index, error) {
	if err := l.Discover(); err != nil {
		return nil, err
	}
	ix := index.New()
	for _, source := range l.Consumers {
		if err := list(ctx, source, namespace, ix.AddConsumerKind().Add); err != nil {
			return nil, err
		}
	}
	if err := list(ctx, Argo(l.Workflows), namespace, ix.Workflows.Add); err != nil {
		return nil, err
	}
	if err := list(ctx, l.Pods, namespace, ix.Pods.Add); err != nil {
		return nil, err
	}
	if err := list(ctx, l.Clones, namespace, ix.Claims.Add); err != nil {
		return nil, err
	}
	settings, err := l.Namespace(ctx, namespace)
	if err != nil {
		return nil, err
	}
	ix.Namespaces.Put("", namespace, &settings)
	return ix, nil
}

// list takes a kind that is not installed to have no objects.
func list(ctx context.Context, source Source, namespace string, visit func(metav1.Object)) error {
	if _, err := source.List(ctx, namespace, visit); err != nil && !errors.Is(err, stream.ErrNotInstalled) {
		return fmt.Errorf("list %s: %w", source.Resource, err)
	}
	return nil
}
