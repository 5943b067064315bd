package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/internal/display"
	"github.com/pvc-tether/pvc-tether/internal/facts"
	"github.com/pvc-tether/pvc-tether/internal/inventory"
)

func (e *exam) checkWorkflows(ctx context.Context) error {
	var immortal []string
	err := e.EachWorkflow(ctx, e.scope, func(wf *argo.Workflow, _ []byte) {
		if !e.isOptedIn(wf.Namespace) {
			return
		}
		e.noteCredentials(wf)
		run := inventory.NewRun(wf)
		_, afterSuccess := run.TTL(false)
		_, afterFailure := run.TTL(true)
		_, afterItsEnd := run.TTL(run.Failed)
		expires := afterSuccess && afterFailure || run.Finished && afterItsEnd
		// KFP's persistence agent deletes its runs, and a CronWorkflow trims its history.
		if !expires && run.RunID == "" && !slices.ContainsFunc(wf.OwnerReferences, facts.IsScheduler) {
			immortal = append(immortal, wf.Namespace+"/"+wf.Name)
		}
	})
	switch {
	case errors.Is(err, argo.ErrNotInstalled):
	case err != nil:
		return err
	case len(immortal) > 0:
		e.warn("set spec.ttlStrategy.secondsAfterCompletion, in the Workflow or in Argo's workflowDefaults",
			"no TTL will delete %s, nor their claims: %s", display.Count(len(immortal), "Workflow"), display.Some(immortal))
	default:
		e.ok("every Workflow in those namespaces has a TTL, or KFP or a schedule to delete it")
	}
	return nil
}
