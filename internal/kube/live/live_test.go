package live_test

import (
	"testing"

	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func TestWorkflow_IsFoundOnlyByNameAndUID(t *testing.T) {
	_, workflows := scene.New().Fake()
	for id, want := range map[ownerref.Identity]bool{{Name: "run-x7k2p", UID: "run-uid"}: true, {Name: "run-x7k2p", UID: "older"}: false, {Name: "other", UID: "run-uid"}: false} {
		t.Run(id.String(), func(t *testing.T) {
			if got, err := (live.Reader{Workflows: workflows}).Workflow(t.Context(), "team", id); err != nil || (got != nil) != want {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}
