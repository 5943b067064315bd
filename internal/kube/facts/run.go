package facts

import (
	"errors"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// From FormulateResubmitWorkflow in Argo. Every resubmitted run has the label, but only a memoized one has skipped steps with the message.
const (
	resubmittedFromLabel = "workflows.argoproj.io/resubmitted-from-workflow"
	copiedStepMessage    = "original pod: "
)

// Run reads a Workflow whole, with the claims that it wants.
func Run(wf *argo.Workflow) ownerref.Workflow {
	g := newGraph(wf)
	run := g.workflow()
	g.readLeftBehind(&run)
	if !run.Finished {
		g.readWants(&run)
	}
	return run
}

// readWants fills in the Names of an unfinished run, and the runs that it Continues.
func (g *graph) readWants(run *ownerref.Workflow) {
	// Names can save a claim, so they do not share an allowance of work with the templates.
	g.work = 0
	found := nameSet{}
	g.addSpec(found)
	if excess := g.specExcess(found); excess != "" {
		run.Excess, run.Unread = excess, pastTheLimit+excess
		return
	}

	steps := stepReader{graph: g, found: found, inOutputs: nameSet{}}
	err := g.wf.EachNode(steps.read)
	// These come last, so that a step that prints a long log cannot crowd out another's claim.
	for _, word := range steps.inOutputs.sorted() {
		found.add([]byte(word))
	}
	run.Names = found.words()
	run.Continues = steps.continued(run, err == nil)
	switch {
	case errors.Is(err, argo.ErrTooManySteps):
		run.Excess, run.Unread = "steps that are read", err.Error()
	case errors.Is(err, argo.ErrOffloaded):
		run.Unread = err.Error()
	case err != nil:
		run.Unread = "its record of its steps cannot be decoded"
	case found.isFull():
		run.Excess, run.Unread = tooManyWords, pastTheLimit+tooManyWords
	}
}

const pastTheLimit = "it is past the limit of "

// stepReader gathers what the steps of a run show.
type stepReader struct {
	*graph
	// found gets the outputs that are just a name, and inOutputs the words of any other.
	found, inOutputs       nameSet
	recreated, resubmitted bool
}

func (r *stepReader) read(node argo.Node) {
	r.addOutput(node.Outputs.Result)
	for _, output := range node.Outputs.Parameters {
		r.addOutput(ptr.Deref(output.Value, ""))
	}
	for _, name := range r.applied[node.Template()] {
		if !r.spend(1) {
			break
		}
		r.found.add([]byte(r.resolve(r.atNode(node, name))))
	}
	if r.ranBeforeItsWorkflow(node) {
		r.recreated = true
	}
	if node.Type == wfv1.NodeTypeSkipped && strings.HasPrefix(node.Message, copiedStepMessage) {
		r.resubmitted = true
	}
}

func (r *stepReader) addOutput(value string) {
	output := []byte(strings.TrimSpace(value))
	if couldBeAName(output) {
		r.found.addWords(output)
	} else {
		r.inOutputs.addWords(output)
	}
}

// ranBeforeItsWorkflow is true of a step that a retry has brought along from a deleted Workflow.
// Only a pod counts. It takes seconds, so a clock that is a little behind does not make a new run look like a retry.
func (r *stepReader) ranBeforeItsWorkflow(node argo.Node) bool {
	created := r.wf.CreationTimestamp.Time
	started, finished := node.StartedAt.Time(), node.FinishedAt.Time()
	return node.Type == wfv1.NodeTypePod && !finished.IsZero() && started.Before(created) && !finished.After(created)
}

// continued assumes a retry if some steps could not be read. The exception is a name that a person gave, which a new run may use again.
func (r *stepReader) continued(run *ownerref.Workflow, allRead bool) []string {
	var earlier []string
	if r.recreated || (!allRead && run.NameGenerated) {
		earlier = append(earlier, run.Name)
	}
	if original := r.wf.Labels[resubmittedFromLabel]; original != "" && (r.resubmitted || !allRead) {
		earlier = append(earlier, original)
	}
	return earlier
}
