package facts

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func read(t *testing.T, text string) ownerref.Workflow {
	t.Helper()
	if !strings.HasPrefix(text, "metadata:") {
		text = "metadata: {name: run}\n" + text
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	wf, err := argo.ParseWorkflow(data)
	if err != nil {
		t.Fatal(err)
	}
	return Run(wf)
}

func TestMemoized(t *testing.T) {
	for name, row := range map[string]struct {
		workflow string
		want     map[string]bool
	}{
		"none": {`spec: {templates: [{name: main, steps: [[{template: make}]]}, {name: make}]}`, nil},
		"a DAG, its hook and a loop": {`spec: {templates: [{name: main, memoize: {}, dag: {tasks: [{template: main, hooks: {exit: {template: make}}}]}}, {name: make}, {name: other}]}`,
			map[string]bool{"main": true, "make": true}},
		"inline":            {`spec: {templates: [{name: main, memoize: {}, steps: [[{inline: {}}]]}]}`, map[string]bool{"main": true, "": true}},
		"a computed callee": {`spec: {templates: [{name: main, memoize: {}, steps: [[{template: "{{item}}"}]]}, {name: any}]}`, map[string]bool{"main": true, "any": true}},
		"a stored namesake calls its own": {`spec: {templates: [{name: a, memoize: {}, steps: [[{templateRef: {name: lib, template: main}}]]}, {name: main, steps: [[{template: own}]]}, {name: own}]}
status: {storedTemplates: {namespaced/lib/main: {name: main, steps: [[{template: make}]]}, namespaced/lib/make: {name: make}}}`, map[string]bool{"a": true, "main": true, "make": true}},
		"not stored yet": {`spec: {templates: [{name: main, steps: [[{templateRef: {name: lib, template: make}}]]}]}`, map[string]bool{"main": false}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(row.want, read(t, row.workflow).Memoized); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestNameComesFromAParameter(t *testing.T) {
	const volume = `{name: make, inputs: {parameters: [{name: c, default: fallback}]}, resource: {action: create, manifest: "{kind: PersistentVolumeClaim, metadata: {name: '{{inputs.parameters.c}}-x'}}"}}`
	passing := func(argument string) string {
		return `spec: {arguments: {parameters: [{name: global, value: "{{workflow.name}}"}]}, templates: [` + volume +
			`, {name: main, steps: [[{template: make, arguments: {parameters: [` + argument + `]}}]]}]}`
	}
	for name, row := range map[string]struct{ workflow, want string }{
		"a Workflow parameter":  {passing(`{name: c, value: "{{workflow.parameters.global}}"}`), "{{workflow.name}}-x"},
		"the default":           {passing(``), "fallback-x"},
		"a step's output":       {passing(`{name: c, value: "{{steps.a.outputs.result}}"}`), "*-x"},
		"a ConfigMap":           {passing(`{name: c, valueFrom: {}}`), "*-x"},
		"the entrypoint's":      {`spec: {arguments: {parameters: [{name: c, value: given}]}, templates: [` + volume + `]}`, "given-x"},
		"a parameter of itself": {`spec: {arguments: {parameters: [{name: c, value: "{{workflow.parameters.c}}"}]}, templates: [` + volume + `]}`, "*-x"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t, row.workflow).Templates; len(got) != 1 || got[0].Claim.Name != row.want {
				t.Errorf("got %+v, want the name %q", got, row.want)
			}
		})
	}
}

func TestMarks(t *testing.T) {
	const spec = `spec:
  volumes: [{name: v, persistentVolumeClaim: {claimName: "{{workflow.name}}-{{inputs.parameters.c}}"}}, {name: unused, persistentVolumeClaim: {claimName: other}}]
  templates: [{name: use, metadata: {labels: {pvc-tether/policy: keep}}, script: {volumeMounts: [{name: v}]}}]
`
	node := func(kind string) string {
		return `status: {nodes: {a: {type: ` + kind + `, templateName: use, inputs: {parameters: [{name: c, value: model}]}}}}`
	}
	for name, row := range map[string]struct {
		status string
		want   []string
	}{
		"it has run":       {node("Pod"), []string{"run-model"}},
		"it was skipped":   {node("Skipped"), nil},
		"it has not run":   {"", nil},
		"nodes compressed": {"status: {compressedNodes: H4sI}", []string{"run-*"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, mark := range read(t, spec+row.status).Marks {
				got = append(got, mark.Claim)
			}
			if diff := cmp.Diff(row.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
