package inventory

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/codec"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// RunQuery is a run as a person knows it: by its name or ID in KFP, or by its Workflow's name.
// Several runs can have one name in KFP. The zero value stands for every run.
type RunQuery struct {
	Text string
	// Workflows are the matching ones that still exist, and whether each has finished.
	Workflows map[types.NamespacedName]bool
}

// FindRun looks the text up among the Workflows. Without the right to list them, the claims' own records must do.
func FindRun(ctx context.Context, c client.Client, namespace, text string) (RunQuery, error) {
	q := RunQuery{Text: text, Workflows: map[types.NamespacedName]bool{}}
	if text == "" {
		return q, nil
	}
	defer c.Progress.Clear()
	err := c.EachWorkflow(ctx, namespace, func(wf *argo.Workflow) {
		if strings.EqualFold(wf.Name, text) || q.isKFPRun(facts.KFPRunOf(wf)) {
			q.Workflows[types.NamespacedName{Namespace: wf.Namespace, Name: wf.Name}] = wf.Status.Phase.Completed()
		}
	})
	if apierrors.IsForbidden(err) || errors.Is(err, argo.ErrNotInstalled) {
		return q, nil
	}
	return q, err
}

func (q RunQuery) isKFPRun(run facts.KFPRun) bool {
	return strings.EqualFold(run.ID, q.Text) || strings.EqualFold(run.Name, facts.ClipRunName(q.Text))
}

// MadeOrOwns reports whether the run made a claim or is among its owners. The claim may have a record of its KFP run.
func (q RunQuery) MadeOrOwns(claim ownerref.Claim, recorded facts.KFPRun) bool {
	if q.Text == "" || q.isKFPRun(recorded) {
		return true
	}
	return slices.ContainsFunc(append(claim.Tethers(), claim.Creator), func(run ownerref.Identity) bool { return q.isWorkflow(claim.Namespace, run.Name) })
}

// IsNamedBy reports whether a Collected Event with these annotations is about a claim of the run.
func (q RunQuery) IsNamedBy(annotations map[string]string) bool {
	recorded := facts.KFPRun{ID: annotations[codec.RunIDAnnotation], Name: annotations[codec.RunNameAnnotation]}
	workflows := strings.Fields(annotations[facts.WorkflowsAnnotation])
	return q.isKFPRun(recorded) || slices.Contains(workflows, strings.ToLower(q.Text))
}

// Has is MadeOrOwns, with what else is known of a claim's runs.
func (q RunQuery) Has(it *Item) bool {
	return q.MadeOrOwns(it.Claim, it.KFP) || slices.ContainsFunc(it.RunNames(), func(name string) bool { return q.isWorkflow(it.Claim.Namespace, name) })
}

func (q RunQuery) isWorkflow(namespace, name string) bool {
	_, exists := q.Workflows[types.NamespacedName{Namespace: namespace, Name: name}]
	return exists || strings.EqualFold(name, q.Text)
}
