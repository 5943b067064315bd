package keep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Choice is the claims to keep. It also has those that were left out, so that nothing at risk is taken to be safe.
type Choice struct {
	Claims []types.NamespacedName
	// Skipped match, but are neither tethered nor expiring. Each is given with its state.
	Skipped []string
	// Namesakes will be deleted and have the run in their name, but no record of it.
	Namesakes []string
}

// Choose picks the tethered and expiring claims of a namespace, or of all if that is empty.
func Choose(ctx context.Context, c client.Client, namespace string, selector labels.Selector, run inventory.RunQuery) (Choice, error) {
	defer c.Progress.Clear()
	var choice Choice
	err := c.EachClaim(ctx, namespace, func(pvc *corev1.PersistentVolumeClaim) {
		recorded := facts.RecordedClaim(pvc)
		claim := recorded.Claim
		name := strings.TrimPrefix(pvc.Namespace+"/"+pvc.Name, namespace+"/")
		switch {
		case !selector.Matches(labels.Set(pvc.Labels)):
		case !run.MadeOrOwns(claim, facts.RecordedKFPRun(pvc)):
			if !claim.Creator.Known() && claim.Held() && strings.Contains(claim.Name, run.Text) {
				choice.Namesakes = append(choice.Namesakes, name)
			}
		case wasTethered(claim) && !claim.Terminating:
			choice.Claims = append(choice.Claims, types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name})
		case !selector.Empty() || run.Text != "":
			choice.Skipped = append(choice.Skipped, fmt.Sprintf("%s (%s)", name, lifetime.StateOf(recorded, ownerref.Namespace{})))
		}
	})
	return choice, err
}

// wasTethered also finds a claim whose reason was lost or edited, so that backing out leaves no reference of ours behind.
func wasTethered(claim ownerref.Claim) bool {
	return slices.ContainsFunc(claim.Owners, func(ref metav1.OwnerReference) bool {
		isItsRun := ref.UID == claim.Creator.UID && claim.Reason != ownerref.AlreadyOwned
		isItsHold := ref.Kind == "Namespace" && claim.HadHold
		return claim.IsOurs(ref) || isItsRun || isItsHold
	})
}
