package cache

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func newCache(s *scene.Scene) (*Cache, *observer.ObservedLogs) {
	kube, workflows := s.Fake()
	core, logs := observer.New(zap.InfoLevel)
	return New(live.Reader{Core: kube.CoreV1(), Workflows: workflows}, zap.New(core)), logs
}

// send passes an event through a feed, as its reflector would.
func send[F index.Fact](f *feed[F], kind watch.EventType, object metav1.Object) {
	_ = f.apply(f.reduce(object), kind == watch.Deleted)
}

func parsed(t *testing.T, wf *wfv1.Workflow) *argo.Workflow {
	t.Helper()
	out, err := argo.ParseWorkflow([]byte(wfv1.MustMarshallJSON(wf)))
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestWorkflowLookup(t *testing.T) {
	for name, row := range map[string]struct {
		uid       types.UID
		broken    bool
		silence   time.Duration
		fromCache bool
	}{
		"cached":              {uid: "run-uid", fromCache: true},
		"the watch is broken": {uid: "run-uid", broken: true},
		"the link is silent":  {uid: "run-uid", silence: maxSilence},
		"a namesake":          {uid: "older"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			c, _ := newCache(s)
			c.workflows.table.Put("team", s.Workflow.Name, &ownerref.Workflow{Identity: ownerref.Identity{UID: row.uid}, RunID: "from the cache"})
			c.workflows.connected.Store(!row.broken)
			c.heard.Store(new(time.Now().Add(-row.silence)))
			got, err := c.Workflow(t.Context(), "team", ownerref.Identity{Name: s.Workflow.Name, UID: s.Workflow.UID})
			if err != nil || got == nil || (got.RunID != "") != row.fromCache {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestWhatIsStoredOfAPod(t *testing.T) {
	many := make([]string, 10_000)
	for i := range many {
		many[i] = fmt.Sprint("claim-", i)
	}
	for name, row := range map[string]struct {
		claims         []string
		stored, mounts bool
	}{
		"it bears on no claim": {},
		"it mounts the claim":  {[]string{"run-x7k2p-data"}, true, true},
		"it mounts another":    {[]string{"other"}, true, false},
		"no such name can be":  {[]string{strings.Repeat("x", 1000)}, false, false},
		"it is past the limit": {many, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			c, logs := newCache(s)
			pod := fixture.StepPod(s.Workflow, row.claims...)
			pod.Name = "pod"
			send(c.pods, watch.Added, pod)
			stored, u := c.pods.table.Get("team", "pod"), c.UsageOf(ownerref.Claim{Namespace: "team", Identity: ownerref.Identity{Name: s.Claim.Name}})
			if (stored != nil) != row.stored || (len(u.Pods) > 0) != row.mounts || stored != nil && len(stored.Claims) > 1 {
				t.Errorf("stored %+v, and found %d pods for the claim", stored, len(u.Pods))
			}
			if named := logs.FilterField(zap.String("name", "pod")).Len() > 0; named != (len(row.claims) > 1) {
				t.Errorf("logged %v", logs.All())
			}
			if send(c.pods, watch.Deleted, pod); len(c.pods.table.Namespaces()) > 0 {
				t.Errorf("left behind: %+v", c.pods.table.In("team"))
			}
		})
	}
}

func TestOnDeletion(t *testing.T) {
	terminate := func(c *Cache, s *scene.Scene) {
		s.Claim.DeletionTimestamp = new(metav1.Now())
		send(c.claims, watch.Modified, s.Claim)
		send(c.claims, watch.Deleted, s.Claim)
	}
	for name, row := range map[string]struct {
		reason string
		events func(*Cache, *scene.Scene)
		want   int
	}{
		"it lingers, and then goes":  {"tethered", terminate, 1},
		"it was not ours":            {"kept", terminate, 0},
		"only a new list shows it":   {"tethered", func(c *Cache, _ *scene.Scene) { _ = c.claims.Replace(nil, "") }, 1},
		"a namesake has replaced it": {"tethered", func(c *Cache, s *scene.Scene) { s.Claim.UID = "newer"; send(c.claims, watch.Modified, s.Claim) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record(row.reason)
			c, _ := newCache(s)
			got := 0
			c.OnDeletion(func(*ownerref.Claim) { got++ })
			send(c.claims, watch.Added, s.Claim)
			if row.events(c, s); got != row.want {
				t.Errorf("reported %d deletions", got)
			}
		})
	}
}

func TestOnChange(t *testing.T) {
	keep := func(s *scene.Scene) { s.Workflow.Annotations[fixture.Policy] = "keep" }
	for name, row := range map[string]struct {
		events func(*testing.T, *Cache, *scene.Scene)
		want   []string
	}{
		"an update that changes no fact": {func(t *testing.T, c *Cache, s *scene.Scene) {
			s.Workflow.Status.Message = "running"
			send(c.workflows, watch.Modified, parsed(t, s.Workflow))
		}, nil},
		"a deleted Workflow's last state": {func(t *testing.T, c *Cache, s *scene.Scene) {
			keep(s)
			send(c.workflows, watch.Deleted, parsed(t, s.Workflow))
		}, []string{"keep"}},
		"the same, after the claim's deletion": {func(t *testing.T, c *Cache, s *scene.Scene) {
			send(c.claims, watch.Deleted, s.Claim)
			keep(s)
			send(c.workflows, watch.Deleted, parsed(t, s.Workflow))
		}, []string{"keep, too late"}},
		"a deletion that only a new list shows": {func(_ *testing.T, c *Cache, _ *scene.Scene) { _ = c.workflows.Replace(nil, "") }, []string{""}},
		"its namespace's settings": {func(_ *testing.T, c *Cache, s *scene.Scene) {
			send(c.namespaces, watch.Added, s.Namespace)
			send(c.namespaces, watch.Added, &corev1.Namespace{ObjectMeta: fixture.Meta("other")})
		}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record("tethered")
			c, _ := newCache(s)
			send(c.claims, watch.Added, s.Claim)
			send(c.workflows, watch.Added, parsed(t, s.Workflow))
			var got []string
			c.OnChange(func(u ownerref.Usage) {
				seen := ""
				if wf := u.Workflows[s.Workflow.UID]; wf != nil {
					seen = wf.Policy.Value
				}
				if u.Claim.Terminating {
					seen += ", too late"
				}
				got = append(got, seen)
			})
			row.events(t, c, s)
			if want := append([]string{""}, row.want...); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
