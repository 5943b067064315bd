package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
)

// checkRights makes sure that the server may read each installed kind that can want a claim.
func (d *checker) checkRights(ctx context.Context) error {
	if d.account.Name == "" {
		return nil
	}
	unreadable := 0
	for _, source := range d.Consumers {
		missing, err := d.missingVerbs(ctx, source)
		if err != nil {
			return err
		}
		if len(missing) == 0 || !d.isInstalled(ctx, source) {
			continue
		}
		unreadable++
		fix := fmt.Sprintf("apply this release's manifests or chart again, which puts that right in ClusterRole %s", d.named(install.Name))
		d.fail(fix, "the server lacks the right to %s %s, so it cannot tell who wants a claim, and keeps claims that it would delete", strings.Join(missing, ", "), source.Resource)
	}
	if unreadable == 0 {
		d.ok("the server may read every installed kind that can want a claim")
	}
	return nil
}

func (d *checker) missingVerbs(ctx context.Context, source live.Source) ([]string, error) {
	verbs := []string{"list", "watch"}
	if source.NeedsGet {
		verbs = append(verbs, "get")
	}
	var missing []string
	for _, verb := range verbs {
		allowed, err := d.may(ctx, d.account, authorizationv1.ResourceAttributes{Verb: verb, Group: source.Resource.Group, Resource: source.Resource.Resource})
		if err != nil {
			return nil, err
		}
		if !allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

func (d *checker) isInstalled(ctx context.Context, source live.Source) bool {
	_, err := source.List(ctx, d.home, func(metav1.Object) {})
	return !errors.Is(err, stream.ErrNotInstalled)
}
