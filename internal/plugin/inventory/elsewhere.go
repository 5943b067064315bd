package inventory

import (
	"context"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// LookElsewhere fills in MadeElsewhere, if the user may list the Workflows of all namespaces.
// That takes long on a large cluster, so it is done only for a claim with a per-run name that admission should have seen.
func (it *Item) LookElsewhere(ctx context.Context, c client.Client) {
	unexplained := it.Claim.Undecided() && it.Evidence.Step == nil && it.Namespace.Mode() != ownerref.ModeOff
	if !unexplained || patternOfRun(it.Claim.Name).drawn == "" {
		return
	}
	defer c.Progress.Clear()
	_ = c.EachWorkflow(ctx, "", func(wf *argo.Workflow) {
		if wf.Namespace == it.Claim.Namespace || wf.CreationTimestamp.After(it.Claim.Created) {
			return
		}
		run := facts.Workflow(wf)
		for _, t := range run.Templates {
			if t.Claim.Namespace != "" && t.Claim.Namespace != wf.Namespace && run.Resolve(t.Claim.Name) == it.Claim.Name {
				it.MadeElsewhere = "Workflow " + wf.Name + " in namespace " + wf.Namespace
			}
		}
	})
}
