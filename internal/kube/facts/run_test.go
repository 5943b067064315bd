package facts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func TestNameInAParameter(t *testing.T) {
	for value, want := range map[string]bool{
		" my-data\r\n":                     true,
		`["a","my-data"]`:                  true,
		`['a', 'my-data']`:                 true,
		`{"source":{"name":"my-data"}}`:    true,
		`{"my-data":"/mnt"}`:               true,
		`{"inner":"[\"my-data\"]"}`:        true,
		`"first\nmy-data"`:                 true,
		"- a\n- my-data\n":                 true,
		"a,my-data":                        true,
		"--claim=my-data":                  true,
		"pvc://my-data/model":              true,
		`["{{workflow.name}}-data"]`:       true,
		"Reads my-data.":                   true,
		"Reads pvc://my-data.":             true,
		"Is it <my-data>?":                 true,
		"读取“my-data”":                      true,
		"${CLAIM:-my-data}":                true,
		"team-a/my-data":                   true,
		"--my-data":                        false,
		"my-data.csv":                      false,
		"my-data-{{item}}":                 false,
		"/mnt/my-data":                     false,
		"my-data-2":                        false,
		"not-my-data":                      false,
		"my-data_old":                      false,
		"s3://bucket/my-data/part":         false,
		"{{steps.a.outputs.result}}y-data": false,
	} {
		run := read(t, "metadata: {name: my}\nspec: {arguments: {parameters: [{name: p, value: "+wfv1.MustMarshallJSON(value)+"}]}}")
		if run.Names.Has("my-data") != want {
			t.Errorf("%q: got %q", value, run.Names)
		}
	}
}

func TestOtherWaysToNameAClaim(t *testing.T) {
	step := func(action, name string) string {
		return `spec: {templates: [{name: make, resource: {action: ` + action + `, manifest: "{kind: PersistentVolumeClaim, metadata: {name: '` + name + `'}}"}}]}`
	}
	const output = `nodes: {a: {outputs: {parameters: [{name: claim, value: run-data}]}}}`
	for name, row := range map[string]struct {
		workflow string
		want     bool
	}{
		"withItems":                     {`spec: {templates: [{steps: [[{withItems: [{claim: run-data}]}]]}]}`, true},
		"a KFP v2 component's code":     {`spec: {arguments: {parameters: [{name: implementations-comp-a, value: "open run-data"}]}}`, false},
		"withParam":                     {`spec: {templates: [{dag: {tasks: [{withParam: '["run-data"]'}]}}]}`, true},
		"the run's podSpecPatch":        {`spec: {podSpecPatch: '{"volumes":[{"persistentVolumeClaim":{"claimName":"run-data"}}]}'}`, true},
		"a step's podSpecPatch":         {`spec: {templates: [{podSpecPatch: "volumes:\n- persistentVolumeClaim:\n    claimName: '{{workflow.name}}-data'"}]}`, true},
		"a job that a step makes":       {`spec: {templates: [{resource: {action: create, manifest: "{kind: TrainJob, spec: {storageUri: 'pvc://run-data/in'}}"}}]}`, true},
		"an output":                     {`status: {` + output + `}`, true},
		"a script's result":             {`status: {nodes: {a: {outputs: {result: "run-data\n"}}}}`, true},
		"a finished run":                {`status: {phase: Failed, ` + output + `}`, false},
		"apply":                         {step("apply", "{{workflow.name}}-data"), true},
		"create":                        {step("create", "{{workflow.name}}-data"), true},
		"a label that is filled in":     {"metadata: {name: x, labels: {of: run}}\nspec: {podSpecPatch: '{{workflow.labels.of}}-data'}", true},
		"an input that is filled in":    {`spec: {templateDefaults: {podSpecPatch: "{{inputs.parameters.of}}-data"}, templates: [{inputs: {parameters: [{name: of, default: run}]}}]}`, true},
		"a task's spec in KFP 2.2":      {`metadata: {annotations: {pipelines.kubeflow.org/kubernetes-comp-a: '{"pvcMount":[{"constant":"run-data"}]}'}}`, true},
		"a component's code in KFP 2.2": {`metadata: {annotations: {pipelines.kubeflow.org/implementations-comp-a: "open run-data"}}`, false},
		"a stored template":             {`status: {storedTemplates: {namespaced/lib/a: {container: {args: ["kubectl get pvc/run-data;"]}}}}`, true},
		"what Argo notes":               {`status: {message: run-data}`, false},
		"apply, once it has run":        {step("apply", "{{inputs.parameters.p}}-data") + "\nstatus: {nodes: {a: {templateName: make, inputs: {parameters: [{name: p, value: run}]}}}}", true},
	} {
		if got := read(t, row.workflow).Names; got.Has("run-data") != row.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestRunIsPastALimit(t *testing.T) {
	wordy := read(t, "metadata: {name: wordy}\nspec: "+wfv1.MustMarshallJSON(fixture.WordyWorkflow(100_000).Spec))
	if wordy.Unread == "" || wordy.Excess == "" {
		t.Errorf("too many words: got %.100q, %q", wordy.Names, wordy.Excess)
	}
	bomb := read(t, "status: "+wfv1.MustMarshallJSON(fixture.StepBomb(fixture.Gzip).Status))
	if !bomb.Names.Has("a") || bomb.Unread == "" || bomb.Excess == "" {
		t.Errorf("too many steps: got %.100q, %q", bomb.Names, bomb.Excess)
	}
}

func TestStepsPrintMoreWordsThanAreKept_RunNamesItsClaimsAndIsUnread(t *testing.T) {
	var logs []string
	for step := range 2000 {
		logs = append(logs, strings.Join(fixture.Numbered(fmt.Sprint("step-", step, "-word-"), 30), " "))
	}
	run := read(t, "status: "+wfv1.MustMarshallJSON(fixture.FanOut(fixture.Gzip, append(logs, "z-data")).Status))
	if !run.Names.Has("z-data") || run.Unread == "" || len(run.Names.List()) > maxValues || run.Excess == "" {
		t.Errorf("got %d names, such as %q, and the limit %q", len(run.Names.List()), run.Names.List()[0], run.Excess)
	}
}

func TestCompressedSteps_AreRead(t *testing.T) {
	for name, pack := range fixture.Packers {
		run := read(t, "status: "+wfv1.MustMarshallJSON(fixture.FanOut(pack, []string{"run-data"}).Status))
		if !run.Names.Has("run-data") || run.Unread != "" {
			t.Errorf("%s: got %q, and %q", name, run.Names, run.Unread)
		}
	}
}

func TestStepsCannotBeRead_OnlyAnUnfinishedRunIsUnread(t *testing.T) {
	for status, want := range map[string]bool{
		"{}":                                  false,
		"{compressedNodes: bm90IHN0ZXBz}":     true,
		"{compressedNodes: '?'}":              true,
		"{offloadNodeStatusVersion: 'fnv:1'}": true,
		"{offloadNodeStatusVersion: 'fnv:1', phase: Failed}": false,
	} {
		if got := read(t, "status: "+status).Unread; (got != "") != want {
			t.Errorf("%s: got %q", status, got)
		}
	}
}

func TestContinues(t *testing.T) {
	const (
		handNamed   = "metadata: {name: nightly, creationTimestamp: '2026-01-01T12:00:00Z'}\n"
		generated   = "metadata: {name: run-x7k2p, generateName: run-}\n"
		resubmitted = "metadata: {name: next, labels: {workflows.argoproj.io/resubmitted-from-workflow: first}}\n"
		offloaded   = "status: {offloadNodeStatusVersion: fnv:1}"
	)
	stepAt := func(started, finished string) string {
		return `status: {nodes: {a: {type: Pod, startedAt: '2026-01-01T` + started + `Z', finishedAt: '2026-01-01T` + finished + `Z'}}}`
	}
	for name, row := range map[string]struct {
		workflow string
		want     []string
	}{
		"a step from before it was made":   {handNamed + stepAt("11:00:00", "11:00:05"), []string{"nightly"}},
		"a new run of the same name":       {handNamed + stepAt("12:00:00", "12:00:00"), nil},
		"Argo's clock is a little behind":  {handNamed + stepAt("11:59:58", "12:00:03"), nil},
		"offloaded, with a generated name": {generated + offloaded, []string{"run-x7k2p"}},
		"offloaded, with a given name":     {handNamed + offloaded, nil},
		"resubmitted afresh":               {resubmitted + "status: {nodes: {a: {type: Skipped, message: when false}}}", nil},
		"resubmitted with its steps":       {resubmitted + "status: {nodes: {a: {type: Skipped, message: 'original pod: first-1'}}}", []string{"first"}},
	} {
		if got := read(t, row.workflow).Continues; !slices.Equal(got, row.want) {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
