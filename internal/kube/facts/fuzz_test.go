package facts

import (
	"strings"
	"testing"
	"unicode"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/custom"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func FuzzPodArgs(f *testing.F) {
	f.Add("/var/run/argo/argoexec\x00emissary\x00--\x00argoexec\x00resource\x00create", wfv1.MustMarshallJSON(fixture.VolumeTemplate("data")))
	f.Add("driver\x00--type\x00CONTAINER\x00--container={\"image\":\"argostub/createpvc\"}\x00--task\x00"+fixture.Task("pvc_name", "data", true), "")
	f.Add("argoexec\x00emissary\x00--", "null")
	f.Add("argoexec\x00resource\x00create", wfv1.MustMarshallJSON(fixture.RepeatedKeys()))
	f.Fuzz(func(t *testing.T, argv, template string) {
		pod := fixture.VolumePod(fixture.Workflow("run"), "data")
		pod.Spec.Containers[0].Command, pod.Spec.InitContainers[0].Env[0].Value = strings.Split(argv, "\x00"), template
		var step *ownerref.Step
		fixture.Bounded(t, len(argv)+len(template), func() { step = Pod(pod).Step })
		switch {
		case step == nil:
		case step.Driver && !strings.Contains(argv, "createpvc") && !strings.Contains(argv, "parent_task_id"), !step.Driver && !strings.Contains(argv, "argoexec\x00resource\x00"):
			t.Errorf("user code was taken for a volume step: %+v", step)
		case step.RandomName && step.Cacheable:
			t.Errorf("a random name cannot be cached: %+v", step)
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(fixture.Manifest("{{workflow.name}}-{{inputs.parameters.n}}"))
	f.Add("kind: PersistentVolumeClaim\nmetadata: &a {name: '[', annotations: {<<: *a}}")
	f.Add("{{kind: PersistentVolumeClaim")
	f.Add(fixture.RepeatedKeys().Resource.Manifest)
	f.Add("a: &a {kind: PersistentVolumeClaim, metadata: {labels: {" + strings.Repeat("pvc-tether/x,", 600) + "}}}\nitems: [" + strings.Repeat("*a,", 2000) + "]")
	f.Add("kind: PersistentVolumeClaim\nb: '{{" + strings.Repeat("x", 8000) + "}}'\nmetadata: {name: " + strings.Repeat("pvctether000x", 600) + "}")
	f.Fuzz(func(t *testing.T, manifest string) {
		var claim ownerref.Claim
		var ok bool
		fixture.Bounded(t, len(manifest), func() { claim, ok = claimOf(manifest) })
		template := ownerref.Template{Claim: claim, CacheEnabled: ok}
		enforce := ownerref.Namespace{Label: ownerref.Setting{Value: "enforce", Set: true}}
		if ownerref.NeedsCacheOff(enforce, ownerref.Workflow{}, template) && (claim.Policy.Is("keep") || len(claim.Owners) > 0) {
			t.Errorf("caching was turned off for a claim that will not be tethered: %+v", claim)
		}
	})
}

func FuzzWorkflow(f *testing.F) {
	wf := fixture.Workflow("run", fixture.VolumeTemplate("{{workflow.name}}-{{inputs.parameters.n}}"))
	f.Add([]byte(strings.Replace(wfv1.MustMarshallJSON(wf), `"status":{`,
		`"status":{"nodes":{"a":{"type":"Pod","phase":"Succeeded","templateName":"create-volume","startedAt":"2026-01-01T00:00:00Z"}},`, 1)))
	f.Add([]byte(`{"spec":{"templates":[null,{"steps":[[null]]}]},"status":{"storedTemplates":{"a":7}}}`))
	// Each parameter doubles the next, and each template calls itself.
	f.Add([]byte(`{"spec":{"templates":[{"name":"a","resource":{"action":"create","manifest":"{kind: PersistentVolumeClaim, metadata: {name: '{{inputs.parameters.p}}'}}"},
		"steps":[[` + strings.Repeat(`{"template":"a","arguments":{"parameters":[{"name":"p","value":"{{inputs.parameters.p}}{{inputs.parameters.p}}"}]}},`, 20) + `{}]]}]}}`))
	f.Add([]byte(fixture.Terse(fixture.PackedSteps(fixture.Gzip, `{"outputs":{"result":"data"}}`, 3))))
	f.Fuzz(checkWorkflow)
}

// These Workflows are too large to be fuzz seeds: reading one can exceed the fuzzer's limit of 10 seconds.
func TestHugeWorkflowsAreReadWithinTheCaps(t *testing.T) {
	for name, workflow := range map[string]string{
		"wide":        fixture.Terse(fixture.WideWorkflow()),
		"wordy":       fixture.Terse(fixture.WordyWorkflow(100_000)),
		"long name":   `{"status":{"storedTemplates":{"` + strings.Repeat("x", 100_000) + `/a":{"steps":[[` + strings.Repeat(`{"template":"a"},`, 5000) + `{}]]}}}}`,
		"large steps": fixture.Terse(fixture.StepBomb(fixture.Gzip)),
		"zstd bomb":   fixture.Terse(fixture.StepBomb(fixture.Packers["zstd"])),
		"brotli bomb": fixture.Terse(fixture.StepBomb(fixture.Packers["brotli"])),
		"zstd window": fixture.Terse(fixture.ZstdWindowBomb()),
		"many objects": `{"spec":{"templates":[{"name":"a","resource":{"action":"create","manifest":"{kind: A, x: &x [` + strings.Repeat("b,", 3000) + `], y: [` + strings.Repeat("*x,", 3000) + `]}"}}]},
			"status":{"nodes":{` + strings.Repeat(`"n":{"type":"Pod","templateName":"a"},`, 20_000) + `"m":{}}}}`,
		"many steps":  fixture.Terse(fixture.PackedSteps(fixture.Gzip, "{}", 100_000)),
		"dense steps": fixture.Terse(fixture.PackedSteps(fixture.Gzip, `{"outputs":{"parameters":[`+strings.Repeat("{},", 600_000)+`{}]}}`, 2)),
	} {
		t.Run(name, func(t *testing.T) { checkWorkflow(t, []byte(workflow)) })
	}
}

func checkWorkflow(t *testing.T, data []byte) {
	var read ownerref.Workflow
	var steps []ownerref.Pod
	fixture.Bounded(t, len(data), func() {
		if wf, err := argo.ParseWorkflow(data); err == nil {
			read, steps = Run(wf), RecordedSteps(wf)
		}
	})
	if len(read.Templates) > maxClaimTemplates || len(read.Marks) > maxMarks || len(read.Names.List()) > maxValues || max(len(read.LeftBehind), len(read.Owned), len(read.UUIDs), len(read.Memoized), len(read.Inherited), len(read.Given)) > maxNames {
		t.Errorf("more is kept than the caps allow: %.200v", read)
	}
	if read.Succeeded && !read.Finished {
		t.Errorf("succeeded but not finished: %+v", read)
	}
	for _, step := range steps {
		if step.Workflow.UID != read.UID || step.Step.Attempt != nil && step.Step.Attempt.Started.IsZero() {
			t.Errorf("evidence without its run or its time: %+v", step)
		}
	}
}

func FuzzCustomResource(f *testing.F) {
	for _, kind := range fixture.CustomKinds {
		f.Add([]byte(kind.Queued("data")))
		f.Add([]byte(kind.Object("odd", `{"workflow":{"spec":"[","parameters":7}}`, `{"conditions":{},"applicationState":[]}`)))
	}
	f.Add([]byte(fixture.WideJob()))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range custom.Kinds {
			var consumer ownerref.Consumer
			fixture.Bounded(t, len(data), func() {
				if object, err := kind.Parse(data); err == nil {
					consumer = Consumer(object)
				}
			})
			if len(consumer.Claims.List()) > maxValues {
				t.Errorf("a %s keeps %d names", kind.Name, len(consumer.Claims.List()))
			}
			for _, name := range consumer.Claims.List() {
				if !couldBeAName([]byte(name)) && consumer.Excess == "" {
					t.Errorf("a %s names %q", kind.Name, name)
				}
			}
		}
	})
}

func FuzzAnnotations(f *testing.F) {
	f.Add("enforce", " Keep ", "tethered", "run/uid", "a,b")
	f.Add("\x00\xff", "ke\nep", "", "/", ",,")
	f.Add("enforce", "tether", "tethered", "run/uid", fixture.ForgedClaim().Annotations[ownerref.CoOwnersAnnotation])
	f.Fuzz(func(t *testing.T, mode, policy, reason, creator, coOwners string) {
		pvc := fixture.Claim("data-")
		pvc.Annotations = map[string]string{fixture.Policy: policy, fixture.Reason: reason, fixture.Creator: creator, ownerref.CoOwnersAnnotation: coOwners}
		var claim ownerref.Claim
		fixture.Bounded(t, len(policy+reason+creator+coOwners), func() { claim = Claim(pvc) })
		if len(claim.CoOwners) > 1000 || max(len(claim.Reason), len(claim.Creator.Name), len(claim.Policy.Value)) > maxName {
			t.Errorf("more is kept than the caps allow: %.200v", claim)
		}
		run := ownerref.Identity{Name: "real", UID: "real-uid"}
		d := ownerref.Decide(ownerref.Creation{
			Namespace: ownerref.Namespace{Label: ownerref.Setting{Value: mode, Set: true}}, Claim: claim, Caller: ownerref.PodToken,
			Pod: &ownerref.Pod{Workflow: run, Step: &ownerref.Step{}}, Workflow: &ownerref.Workflow{Identity: run},
		})
		says := func(value, word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) }
		if tethered := d.Reason == ownerref.Tethered; tethered != (says(mode, "enforce") && says(policy, "tether")) || tethered && d.Workflow != run {
			t.Errorf("got %+v", d)
		}
		for _, warning := range d.Warnings {
			if strings.ContainsFunc(warning, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }) {
				t.Errorf("unsafe warning %q", warning)
			}
		}
	})
}
