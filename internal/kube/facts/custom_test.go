package facts

import (
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/custom"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func consumerOf(t *testing.T, kind, manifest string) ownerref.Consumer {
	t.Helper()
	row := custom.Kinds[slices.IndexFunc(custom.Kinds, func(k custom.Kind) bool { return k.Name == kind })]
	object, err := row.Parse([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return Consumer(object)
}

func TestCustomResource_WantsItsClaimUntilItEndedByFinishing(t *testing.T) {
	for _, kind := range fixture.CustomKinds {
		t.Run(kind.Kind, func(t *testing.T) {
			isJob := len(kind.Endings) > 0
			if got := consumerOf(t, kind.Kind, kind.Queued("data")); !got.Claims.Has("data") || got.Task != isJob {
				t.Errorf("queued: got %+v", got)
			}
			if got := consumerOf(t, kind.Kind, kind.Naming("data", `{"conditions":7,"applicationState":"x"}`)); !got.Claims.Has("data") {
				t.Errorf("with an unreadable status: got %+v", got)
			}
			for _, status := range kind.Endings {
				if got := consumerOf(t, kind.Kind, kind.Naming("data", status)); got.Claims != "" {
					t.Errorf("%s: got %+v", status, got)
				}
			}
		})
	}
}

func TestOwnersOfARayCluster(t *testing.T) {
	run := metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", UID: "run-uid"}
	job := metav1.OwnerReference{APIVersion: "ray.io/v1", Kind: "RayJob"}
	for name, row := range map[string]struct {
		owners      []metav1.OwnerReference
		wants, task bool
	}{
		"a run":                    {[]metav1.OwnerReference{run}, true, true},
		"a run and something else": {[]metav1.OwnerReference{run, job}, true, false},
		"a RayJob":                 {[]metav1.OwnerReference{job}, false, false},
		"a RayService":             {[]metav1.OwnerReference{{APIVersion: "ray.io/v1", Kind: "RayService"}}, false, false},
		"another project's RayJob": {[]metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "RayJob"}}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			got := consumerOf(t, "RayCluster", fixture.CustomKindNamed("RayCluster").Queued("data", row.owners...))
			if (got.Claims != "") != row.wants || got.Task != row.task {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestScheduledWorkflow_NamesWhatItsRunsWill(t *testing.T) {
	const spec = `{"arguments":{"parameters":[{"name":"p","value":"{\"Claims\":[\"data\"]}"}]},"templates":[{"name":"not-a-claim"}]}`
	for name, workflow := range map[string]string{
		"a Workflow in a string": `{"spec":` + strconv.Quote(`{"kind":"Workflow","spec":`+spec+`}`) + `}`,
		"one without its kind":   `{"spec":{"spec":` + spec + `}}`,
		"a spec in a string":     `{"spec":` + strconv.Quote(spec) + `}`,
		"a spec":                 `{"spec":` + spec + `}`,
		"a v1 parameter":         `{"parameters":[{"name":"p","value":"data"}]}`,
		"a v2 list":              `{"parameters":[{"name":"p","value":"[\"data\"]"}]}`,
	} {
		manifest := fixture.CustomKindNamed("ScheduledWorkflow").Object("nightly", `{"workflow":`+workflow+`}`, "{}")
		if got := consumerOf(t, "ScheduledWorkflow", manifest).Claims; got != "data" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
