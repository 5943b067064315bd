package cache

import (
	"testing"

	"go.uber.org/zap"

	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func TestWorkflowLookup(t *testing.T) {
	for name, row := range map[string]struct {
		cached    ownerref.Identity
		connected bool
		fromCache bool
	}{
		"cached":              {ownerref.Identity{Name: "run-x7k2p", UID: "run-uid"}, true, true},
		"the watch is broken": {ownerref.Identity{Name: "run-x7k2p", UID: "run-uid"}, false, false},
		"a namesake":          {ownerref.Identity{Name: "run-x7k2p", UID: "older"}, true, false},
		"not seen yet":        {ownerref.Identity{Name: "other", UID: "other"}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			kube, workflows := s.Fake()
			c := New(live.Reader{Core: kube.CoreV1(), Workflows: workflows}, zap.NewNop())
			stale := &entry[ownerref.Workflow]{facts: ownerref.Workflow{Identity: row.cached, RunID: "from the cache"}}
			stale.Namespace, stale.Name, stale.UID = "team", row.cached.Name, row.cached.UID
			if err := c.workflows.informer.GetIndexer().Add(stale); err != nil {
				t.Fatal(err)
			}
			c.workflows.connected.Store(row.connected)
			got, err := c.Workflow(t.Context(), "team", ownerref.Identity{Name: s.Workflow.Name, UID: s.Workflow.UID})
			if err != nil || got == nil || (got.RunID != "") != row.fromCache {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}
