package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

// briefest is the Workflow of a namespace that goes soonest after it ends.
type briefest struct {
	workflow string
	after    time.Duration
}

func (e *exam) checkWorkflows(ctx context.Context) error {
	var unlimited []string
	shortest := map[string]briefest{}
	err := e.EachWorkflow(ctx, e.scope, func(wf *argo.Workflow) {
		if !e.isOptedIn(wf.Namespace) {
			return
		}
		e.noteCredentials(wf)
		run := inventory.NewRun(wf)
		limits := run.Limits()
		// A schedule trims its own history. An Error is rare, so it does not count against a run that has yet to end.
		if slices.Contains(limits[:min(len(limits), 2)], nil) && run.Schedule == nil {
			unlimited = append(unlimited, wf.Namespace+"/"+wf.Name)
		}
		for _, limit := range limits {
			if least, seen := shortest[wf.Namespace]; limit != nil && e.enforced[wf.Namespace] && (!seen || limit.After < least.after) {
				shortest[wf.Namespace] = briefest{wf.Name, limit.After}
			}
		}
	})
	switch {
	case errors.Is(err, argo.ErrNotInstalled):
	case err != nil:
		return err
	case len(unlimited) > 0:
		e.warn("set spec.ttlStrategy.secondsAfterCompletion, in the Workflow or in Argo's workflowDefaults",
			"no TTL will delete %s, nor their claims: %s", display.Count(len(unlimited), "Workflow"), display.Some(unlimited))
	default:
		e.ok("every Workflow in those namespaces has a TTL, or KFP or a schedule to delete it")
	}
	for _, namespace := range slices.Sorted(maps.Keys(shortest)) {
		e.judgeShortest(namespace, shortest[namespace])
	}
	return nil
}

func (e *exam) judgeShortest(namespace string, least briefest) {
	const finding = "the shortest TTL in %s is %s (Workflow %s)"
	after := duration.HumanDuration(least.after)
	if least.after >= 24*time.Hour {
		e.ok(finding, namespace, after, least.workflow)
		return
	}
	e.warn("raise ttlStrategy for new runs, in the Workflow or in Argo's workflowDefaults; to spare failed runs: kubectl annotate namespace "+namespace+" pvc-tether/on-failure=keep",
		finding+": claims go that soon after their run ends", namespace, after, least.workflow)
}
