package facts

import (
	"cmp"
	"fmt"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/jsonsize"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// addSpec adds each word that a Workflow's author wrote. Nothing shows which are meant as claims, so each that could be one counts.
func (g *graph) addSpec(found nameSet) {
	seen := map[string]bool{}
	eachWrittenText(g.wf.JSON, func(text []byte) {
		found.addText(text)
		for _, word := range wordsToFillIn(text) {
			if !seen[word] && !isOneParameter.MatchString(word) && g.spend(1) {
				seen[word] = true
				g.addFilledIn(found, word)
			}
		}
	})
}

var (
	// isOneParameter is a word that needs no filling in, since the parameter's value is read where it is given.
	isOneParameter = regexp.MustCompile(`^\{\{\s*(?:inputs|workflow)\.parameters\.[\w-]+\s*\}\}$`)
	inputName      = regexp.MustCompile(`inputs\.parameters\.([\w-]+)`)
)

// addFilledIn adds what a word may become, in any template that has the input which it uses.
func (g *graph) addFilledIn(found nameSet, word string) {
	templates := []*argo.Template{nil}
	if input := inputName.FindStringSubmatch(word); input != nil {
		templates = g.templatesWithInput(input[1])
	}
	for _, t := range templates {
		if !g.spend(1) {
			return
		}
		for _, pattern := range g.patterns(t, word) {
			found.addText([]byte(g.resolve(pattern)))
		}
	}
}

func (g *graph) templatesWithInput(name string) []*argo.Template {
	if g.byInput == nil {
		g.byInput = map[string][]*argo.Template{}
		for _, t := range g.templates {
			for _, input := range t.Inputs.Parameters {
				g.byInput[input.Name] = append(g.byInput[input.Name], t)
			}
		}
	}
	return g.byInput[name]
}

var (
	tooDense     = fmt.Sprintf("%d JSON values", jsonsize.MaxValues)
	tooManyWords = fmt.Sprintf("%d words that could name a claim", maxValues)
)

// specExcess names a limit that kept part of the spec from being read.
func (g *graph) specExcess(found nameSet) string {
	switch {
	case g.wf.TooDense:
		return tooDense
	case found.isFull():
		return tooManyWords
	case !g.spend(0):
		return "the work of filling in its expressions"
	default:
		return ""
	}
}

// readTemplate adds what the runs of a template or a schedule will name.
func readTemplate(template *argo.Workflow, found nameSet, out *ownerref.Consumer) {
	runs := futureRuns(template)
	runs.addSpec(found)
	setNames(out, found, runs.specExcess(found))
}

// setNames takes a consumer that is past a limit to want every claim.
func setNames(out *ownerref.Consumer, found nameSet, excess string) {
	out.Claims, out.Excess = found.words(), excess
	if excess != "" {
		out.Claims = ownerref.OtherPlaceholder
	}
}

// futureRuns is the graph of the runs that a template or a schedule will start.
// They will have names of their own, so "{{workflow.name}}-data" names nothing yet. The placeholders are in capitals, so they match no claim.
func futureRuns(template *argo.Workflow) *graph {
	return newGraph(&argo.Workflow{
		ObjectMeta: metav1.ObjectMeta{Name: "NAME", UID: "UID"},
		Spec:       *cmp.Or(template.Spec.WorkflowSpec, &template.Spec),
		JSON:       template.JSON,
		TooDense:   template.TooDense,
	})
}
