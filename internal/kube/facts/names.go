package facts

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/jsonsize"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// addSpec adds what a Workflow names in a volume, a patch or a manifest, or anywhere in a parameter.
// Nothing shows which words are meant as claims, so each that could be one counts.
func (g *graph) addSpec(found nameSet) {
	for _, spec := range []*argo.Spec{&g.wf.Spec, &g.wf.Status.StoredSpec} {
		g.addVolumes(found, nil, spec.Volumes)
		g.addMounts(found, nil, spec.PodSpecPatch)
		g.addParameters(found, nil, spec.Arguments)
	}
	for _, t := range g.templates {
		g.addVolumes(found, t, t.Volumes)
		g.addMounts(found, t, t.PodSpecPatch)
		if t.Resource != nil {
			g.addMounts(found, t, t.Resource.Manifest)
		}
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

func (g *graph) addMounts(found nameSet, t *argo.Template, manifest string) {
	for _, name := range mountsIn(manifest) {
		g.addText(found, t, name)
	}
}

func (g *graph) addParameters(found nameSet, t *argo.Template, parameters argo.Parameters) {
	for _, p := range parameters.Parameters {
		// KFP v2 keeps each component's source code in a parameter. Its words are no claims.
		isCode := strings.HasPrefix(p.Name, "implementations-")
		if value := cmp.Or(p.Value, p.Default); value != nil && !isCode {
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

var (
	tooDense     = fmt.Sprintf("%d JSON values", jsonsize.MaxValues)
	tooManyWords = fmt.Sprintf("%d words that could name a claim", maxValues)
)

// specExcess names a limit that kept part of the spec from being read. Such a Workflow counts as wanting every claim.
func (g *graph) specExcess(found nameSet) string {
	switch {
	case g.wf.TooDense:
		return tooDense
	case found.isFull():
		return tooManyWords
	default:
		return ""
	}
}

// readTemplate adds what the runs of a template or a schedule will name.
func readTemplate(template *argo.Workflow, found nameSet, out *ownerref.Consumer) {
	runs := futureRuns(template)
	runs.addSpec(found)
	out.Claims = found.sorted()
	if out.Excess = runs.specExcess(found); out.Excess != "" {
		out.Claims = []string{ownerref.OtherPlaceholder}
	}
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
