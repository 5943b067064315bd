package facts

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
)

// eachTextField visits each place in a type that can hold a text, with the JSON that has "the-claim" there.
func eachTextField(of reflect.Type, path []reflect.Type, visit func(at, document string)) {
	within := func(inner reflect.Type, step, before, after string) {
		eachTextField(inner, append(path, of), func(at, document string) { visit(step+at, before+document+after) })
	}
	timesEntered := len(slices.DeleteFunc(slices.Clone(path), func(outer reflect.Type) bool { return outer != of }))
	switch {
	case of.Kind() == reflect.Struct && timesEntered > 1:
		// A template can hold another, and so on.
	case of == reflect.TypeFor[wfv1.ParallelSteps]():
		within(reflect.TypeFor[[]wfv1.WorkflowStep](), "", "", "")
	case of.Kind() == reflect.String, reflect.PointerTo(of).Implements(reflect.TypeFor[json.Unmarshaler]()) && of != reflect.TypeFor[wfv1.Plugin]():
		visit("", `"the-claim"`)
	case of.Kind() == reflect.Pointer:
		within(of.Elem(), "", "", "")
	case of.Kind() == reflect.Slice:
		within(of.Elem(), "", "[", "]")
	case of.Kind() == reflect.Map:
		within(of.Elem(), ".*", `{"key":`, "}")
	case of.Kind() == reflect.Struct:
		for member := range of.Fields() {
			if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name == "" {
				within(member.Type, "", "", "")
			} else {
				within(member.Type, "."+name, `{"`+name+`":`, "}")
			}
		}
	}
}

func TestNameIsInAnyFieldOfArgosSpec_ItIsSeenUnlessThatIsCode(t *testing.T) {
	knownCode := []string{
		".script.source", ".templates.name", ".parameters.name", ".steps.name", ".steps.template", ".tasks.name", ".tasks.template", ".tasks.depends", ".tasks.dependencies",
	}
	var seen []string
	eachTextField(reflect.TypeFor[wfv1.WorkflowSpec](), nil, func(at, spec string) {
		wf, err := argo.ParseWorkflow([]byte(`{"spec":` + spec + `}`))
		if err != nil {
			t.Fatalf("%s: %v", at, err)
		}
		isCode := slices.ContainsFunc(knownCode, func(end string) bool { return strings.HasSuffix(at, end) })
		if Run(wf).Names.Has("the-claim") == isCode || Consumer(wf).Claims.Has("the-claim") == isCode {
			t.Errorf("%s: want it read unless it is code, and that is %t", at, isCode)
		}
		seen = append(seen, at)
	})
	for _, want := range []string{".templateDefaults.volumes.persistentVolumeClaim.claimName", ".hooks.*.arguments.parameters.value", ".volumeClaimTemplates.spec.dataSource.name"} {
		if !slices.Contains(seen, want) {
			t.Errorf("the walk over %d fields missed %s", len(seen), want)
		}
	}
}
