package facts

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/jsonsize"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// addSpec adds what a Workflow names in a volume, or anywhere in a parameter.
// Nothing shows which words are meant as claims, so each that could be one counts.
func (g *graph) addSpec(found nameSet) {
	for _, spec := range []*argo.Spec{&g.wf.Spec, &g.wf.Status.StoredSpec} {
		g.addVolumes(found, nil, spec.Volumes)
		g.addParameters(found, nil, spec.Arguments)
	}
	for _, t := range g.templates {
		g.addVolumes(found, t, t.Volumes)
		g.addParameters(found, nil, t.Inputs)
		for _, call := range t.Calls() {
			g.addParameters(found, t, call.Arguments)
			found.addWords(string(call.WithItems))
			found.addWords(call.WithParam)
		}
	}
}

func (g *graph) addVolumes(found nameSet, t *argo.Template, volumes []argo.Volume) {
	for _, volume := range volumes {
		if volume.Claim != nil {
			g.addText(found, t, volume.Claim.Name)
		}
	}
}

func (g *graph) addParameters(found nameSet, t *argo.Template, parameters argo.Parameters) {
	for _, p := range parameters.Parameters {
		if value := cmp.Or(p.Value, p.Default); value != nil {
			g.addText(found, t, *value)
		}
	}
}

// addText fills in the expressions of a text of template t, as far as they can be known.
func (g *graph) addText(found nameSet, t *argo.Template, text string) {
	found.add(strings.TrimSpace(text))
	found.addWords(text)
	if !strings.Contains(text, "{{") {
		return
	}
	for _, pattern := range g.patterns(t, text) {
		filledIn := g.resolve(pattern)
		found.add(strings.TrimSpace(filledIn))
		found.addWords(filledIn)
	}
}

// listNames takes a Workflow whose spec could not be read to want every claim.
func (g *graph) listNames(found nameSet) (names []string, excess string) {
	if g.wf.TooDense {
		return []string{ownerref.OtherPlaceholder}, fmt.Sprintf("%d JSON values", jsonsize.MaxValues)
	}
	return found.sorted()
}

// futureRuns is the graph of the runs that a template or a schedule will start.
// They will have names of their own, so "{{workflow.name}}-data" names nothing yet.
func futureRuns(template *argo.Workflow) *graph {
	return newGraph(&argo.Workflow{
		ObjectMeta: metav1.ObjectMeta{Name: "<name>", UID: "<uid>"},
		Spec:       *cmp.Or(template.Spec.WorkflowSpec, &template.Spec),
		TooDense:   template.TooDense,
	})
}
