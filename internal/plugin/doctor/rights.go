package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// probeTimeout is how long a kind may take to give its first object.
const probeTimeout = 20 * time.Second

// checkRights makes sure that the server can read each installed kind that can want a claim. One that it cannot stops all deletion.
func (d *checker) checkRights(ctx context.Context) error {
	if d.account.Name == "" {
		return nil
	}
	unreadable := 0
	for _, source := range slices.Concat([]live.Source{d.Pods, live.Argo(d.Workflows)}, d.Consumers) {
		listErr := d.probe(ctx, source)
		if errors.Is(listErr, stream.ErrNotInstalled) {
			continue
		}
		missing, err := d.missingVerbs(ctx, source)
		switch {
		case err != nil:
			return err
		case len(missing) > 0:
			unreadable++
			fix := fmt.Sprintf("apply this release's manifests or chart again, which puts that right in ClusterRole %s", d.named(install.Name))
			d.fail(fix, "the server lacks the right to %s %s, so it cannot tell who wants a claim, and deletes none", strings.Join(missing, ", "), source.Resource)
		// A refusal is of this user, and says nothing of the server.
		case listErr != nil && !apierrors.IsForbidden(listErr):
			unreadable++
			d.fail("mend what serves that kind, such as its conversion webhook, or remove its CRD",
				"%s cannot be listed, so the server cannot tell who wants a claim, and deletes none: %s", source.Resource, display.Sentence(listErr.Error()))
		}
	}
	if unreadable == 0 {
		d.ok("the server may read every installed kind that can want a claim, and each can be listed")
	}
	return nil
}

// probe lists a kind until it has seen one object. A kind that cannot be converted fails only where it has objects, so this looks everywhere.
func (d *checker) probe(ctx context.Context, source live.Source) error {
	d.Progress.Step("Checking kinds")
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	hasAnswered := false
	_, err := source.List(ctx, d.scope, func(metav1.Object) {
		hasAnswered = true
		cancel()
	})
	if hasAnswered {
		return nil
	}
	return err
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
