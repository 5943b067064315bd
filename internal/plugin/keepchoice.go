package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// choose lists the claims to keep, and says what it leaves out, so that nothing at risk is taken to be safe.
func (k *keeper) choose(ctx context.Context, c client.Client, namespace string) (chosen []types.NamespacedName, err error) {
	for _, name := range k.names {
		chosen = append(chosen, types.NamespacedName{Namespace: namespace, Name: name})
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	var skipped, namesakes []string
	searched := sets.New(namespace)
	err = c.EachClaim(ctx, namespace, func(pvc *corev1.PersistentVolumeClaim) {
		switch claim := facts.Claim(pvc); {
		case !k.matches(pvc.Labels):
		case !k.isOfRun(claim):
			if !claim.Creator.Known() && claim.Held() && strings.Contains(claim.Name, k.workflow) {
				namesakes = append(namesakes, k.nameOf(pvc.Namespace, pvc.Name))
			}
		case wasTethered(claim) && !claim.Terminating:
			chosen = append(chosen, types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name})
			searched.Insert(pvc.Namespace)
		case !k.selector.Empty() || k.workflow != "":
			skipped = append(skipped, fmt.Sprintf("%s (%s)", k.nameOf(pvc.Namespace, pvc.Name), lifetime.StateOf(claim, ownerref.Namespace{})))
		}
	})
	if c.Progress.Clear(); err != nil {
		return nil, err
	}
	if len(skipped) > 0 {
		k.remark("Skipped %s, being neither tethered nor expiring: %s. To mark an unowned one keep, so that it is never adopted or expired, give its name.",
			display.Count(len(skipped), "claim"), strings.Join(skipped, ", "))
	}
	if len(namesakes) > 0 {
		k.remark("These will be deleted and have that run in their name, but no record of it. To keep them, give their names: %s.", display.Some(namesakes))
	}
	for _, namespace := range sets.List(searched.Delete("")) {
		k.warnIfUnfinished(ctx, c, namespace)
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	return nil, k.reportNone(ctx, c, namespace, len(skipped))
}

// warnIfUnfinished says nothing of a run that cannot be read, since keep needs no right to Workflows.
func (k *keeper) warnIfUnfinished(ctx context.Context, c client.Client, namespace string) {
	if k.workflow == "" {
		return
	}
	if wf, err := c.Workflows.Get(ctx, namespace, k.workflow); err == nil && !facts.Workflow(wf).Finished {
		setting := ownerref.PolicyAnnotation + "=" + ownerref.Keep
		if k.period.text != "" {
			setting = ownerref.KeepForAnnotation + "=" + k.period.text
		}
		k.warn(fmt.Sprintf("the run has not finished. To keep the claims that it has yet to make too:\n  kubectl annotate workflow -n %s %s %s --overwrite", namespace, wf.Name, setting))
	}
}

// reportNone keeps a mistyped name from reading as "all is safe".
func (k *keeper) reportNone(ctx context.Context, c client.Client, namespace string, skipped int) error {
	if k.workflow != "" {
		return fmt.Errorf("found no tethered or expiring claim of a run named %q; kubectl tether status lists claims and their runs", k.workflow)
	}
	if !k.allNamespaces {
		if _, err := c.Namespaces(ctx, namespace); apierrors.IsNotFound(err) {
			return err
		}
	}
	why := "No tethered or expiring claim was selected"
	if !k.selector.Empty() && skipped == 0 {
		why = "No claim has the labels " + k.selector.String() + " (a run's labels do not count; use --run)"
	}
	k.remark("%s, so nothing was changed.", why)
	return nil
}

// wasTethered also finds a claim whose reason was lost or edited, so that backing out leaves no reference of ours behind.
func wasTethered(claim ownerref.Claim) bool {
	return slices.ContainsFunc(claim.Owners, func(ref metav1.OwnerReference) bool {
		return claim.IsOurs(ref) || ref.UID == claim.Creator.UID && claim.Reason != ownerref.AlreadyOwned || ref.Kind == "Namespace" && claim.Terms != nil
	})
}

func (k *keeper) isOfRun(claim ownerref.Claim) bool {
	return k.workflow == "" || claim.Creator.Name == k.workflow ||
		slices.ContainsFunc(claim.Tethers(), func(owner ownerref.Identity) bool { return owner.Name == k.workflow })
}
