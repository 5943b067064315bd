package live

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
)

// Survey is a live reading of a namespace, and of all in it that could want a claim.
type Survey struct {
	*index.Index
	// Lists is how many kinds it took a request to list. It is set even if the survey fails.
	Lists int
	// WorkflowsNotServed is set if Argo's CRD is not installed.
	WorkflowsNotServed bool
}

// ErrNoNamespace means that the namespace to survey has been deleted.
var ErrNoNamespace = errors.New("the namespace does not exist")

// KindError says which kind could not be read.
type KindError struct {
	Resource string
	Err      error
}

func (e KindError) Error() string { return fmt.Sprintf("read %s: %v", e.Resource, e.Err) }

func (e KindError) Unwrap() error { return e.Err }

// Survey reads a namespace. It fails with a KindError if any kind cannot be read.
func (l Reader) Survey(ctx context.Context, namespace string) (Survey, error) {
	if err := l.Discover(); err != nil {
		return Survey{}, KindError{"discovery", err}
	}
	s := Survey{Index: index.New()}
	type listing struct {
		source Source
		add    func(metav1.Object)
	}
	var listings []listing
	for _, source := range l.Consumers {
		listings = append(listings, listing{source, s.AddConsumerKind().Add})
	}
	listings = append(listings, listing{Argo(l.Workflows), s.Workflows.Add}, listing{l.Mounters, s.Pods.Add}, listing{l.Clones, s.Claims.Add})

	for _, kind := range listings {
		switch _, err := kind.source.List(ctx, namespace, kind.add); {
		case errors.Is(err, argo.ErrNotInstalled):
			s.WorkflowsNotServed = true
		case errors.Is(err, stream.ErrNotInstalled):
			// Such a kind has no objects.
		case err != nil:
			return Survey{Lists: s.Lists + 1}, KindError{kind.source.Resource.String(), err}
		default:
			s.Lists++
		}
	}
	settings, err := l.Namespace(ctx, namespace)
	switch {
	case apierrors.IsNotFound(err):
		return Survey{Lists: s.Lists}, ErrNoNamespace
	case err != nil:
		return Survey{Lists: s.Lists}, KindError{"namespaces", err}
	}
	s.Namespaces.Put("", namespace, &settings)
	return s, nil
}

// Around gathers all that the survey shows around a claim.
func (s Survey) Around(claim lifetime.Claim) lifetime.Facts {
	f := s.Index.Around(claim)
	f.WorkflowsNotServed = s.WorkflowsNotServed
	return f
}
