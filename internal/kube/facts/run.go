package facts

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// From FormulateResubmitWorkflow in Argo. Every resubmitted run has the label, and only a memoized one has such steps.
const (
	resubmittedFromLabel = "workflows.argoproj.io/resubmitted-from-workflow"
	copiedStepMessage    = "original pod: "
)

// Run reads a Workflow whole: with the claims that it wants, and how it is being deleted, if it is.
func Run(wf *argo.Workflow) lifetime.Run {
	g := newGraph(wf)
	run := lifetime.Run{Workflow: g.workflow()}
	if !run.Finished {
		g.readWants(&run.Workflow)
	}
	switch {
	case !run.Terminating:
	case slices.Contains(wf.Finalizers, metav1.FinalizerOrphanDependents):
		run.End = lifetime.Orphaned
	default:
		run.End = lifetime.Deleted
	}
	return run
}

// readWants fills in the Names of an unfinished run, and the runs that it Continues.
func (g *graph) readWants(run *ownerref.Workflow) {
	// Names can save a claim, so they do not share an allowance of work with the templates.
	g.work = 0
	found := nameSet{}
	g.addSpec(found)
	for _, t := range g.templates {
		for _, name := range g.applied[t.Name] {
			g.addText(found, t, name)
		}
	}

	var recreated, resubmitted bool
	err := g.wf.EachNode(func(node argo.Node) {
		g.addStep(found, node)
		recreated = recreated || g.ranBeforeItsWorkflow(node)
		resubmitted = resubmitted || (node.Type == wfv1.NodeTypeSkipped && strings.HasPrefix(node.Message, copiedStepMessage))
	})
	// Without its steps, it may be either. But a name that a person gave, such as "nightly", may be only used again.
	if err != nil {
		recreated = recreated || run.NameGenerated
		resubmitted = true
	}
	if errors.Is(err, argo.ErrTooManySteps) {
		run.Excess = argo.StepLimits
	}

	if recreated {
		run.Continues = append(run.Continues, run.Name)
	}
	if original := g.wf.Labels[resubmittedFromLabel]; resubmitted && original != "" {
		run.Continues = append(run.Continues, original)
	}
	names, excess := g.listNames(found)
	run.Names = names
	run.Excess = cmp.Or(excess, run.Excess)
}

// addStep adds the outputs of a step that has started, and the claims that it applies.
func (g *graph) addStep(found nameSet, node argo.Node) {
	found.addWords(node.Outputs.Result)
	for _, output := range node.Outputs.Parameters {
		if output.Value != nil {
			found.addWords(*output.Value)
		}
	}
	for _, name := range g.applied[node.Template()] {
		found.add(g.resolve(g.atNode(node, name)))
	}
}

// ranBeforeItsWorkflow is true of a step that a retry has brought along from a deleted Workflow.
func (g *graph) ranBeforeItsWorkflow(node argo.Node) bool {
	created := g.wf.CreationTimestamp.Time
	started, finished := node.StartedAt.Time(), node.FinishedAt.Time()
	return !finished.IsZero() && started.Before(created) && !finished.After(created)
}
