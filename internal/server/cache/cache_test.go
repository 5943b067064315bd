package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/codec"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/kube/stream"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/server/stall"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/scene"
)

func newCache(s *scene.Scene) (*Cache, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	return New(s.Reader(), zap.New(core), stall.NewBoard(zap.New(core))), logs
}

// send passes an event through a feed, as its reflector would.
func send[F index.Fact](f *feed[F], kind watch.EventType, object metav1.Object) {
	if kind == watch.Deleted {
		_ = f.Delete(f.reduce(object))
	} else {
		_ = f.Update(f.reduce(object))
	}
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
			c.workflows.setConnected(!row.broken)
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
			stored, u := c.pods.table.Get("team", "pod"), c.Around(facts.RecordedClaim(s.Claim))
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
	linger := func(c *Cache, s *scene.Scene) {
		s.Claim.DeletionTimestamp = new(metav1.Now())
		send(c.claims, watch.Modified, s.Claim)
	}
	terminate := func(c *Cache, s *scene.Scene) {
		linger(c, s)
		send(c.claims, watch.Deleted, s.Claim)
	}
	for name, row := range map[string]struct {
		reason string
		events func(*Cache, *scene.Scene)
		want   string
	}{
		"it lingers, and then goes":  {"tethered", terminate, "begins ends "},
		"it lingers":                 {"tethered", linger, "begins "},
		"it was not ours":            {"kept", terminate, ""},
		"only a new list shows it":   {"tethered", func(c *Cache, _ *scene.Scene) { _ = c.claims.Replace(nil, "") }, "begins ends "},
		"a namesake has replaced it": {"tethered", func(c *Cache, s *scene.Scene) { s.Claim.UID = "newer"; send(c.claims, watch.Modified, s.Claim) }, "begins ends "},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record(row.reason)
			c, _ := newCache(s)
			got := ""
			c.OnDeletion(func(_ lifetime.Claim, gone bool) { got += map[bool]string{false: "begins ", true: "ends "}[gone] })
			send(c.claims, watch.Added, s.Claim)
			if row.events(c, s); got != row.want {
				t.Errorf("reported %q", got)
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
			c.OnChange(func(u lifetime.Facts) {
				seen := ""
				if wf := u.Workflows[s.Workflow.UID]; wf != nil {
					seen = wf.Policy.Value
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

func TestOneObjectSetsOffAPanic_ItIsLoggedAndTheFeedGoesOn(t *testing.T) {
	for name, sabotage := range map[string]func(*Cache){
		"in a parser":  func(c *Cache) { c.pods.table.Read = func(metav1.Object) (*ownerref.Pod, string) { panic("bug") } },
		"in the rules": func(c *Cache) { c.listener.Store(new(func(lifetime.Facts) { panic("bug") })) },
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record("tethered")
			s.Add("reader", fixture.Pod(s.Claim.Name))
			s.Step = nil
			c, logs := newCache(s)
			send(c.claims, watch.Added, s.Claim)
			sabotage(c)
			if _, err := c.pods.listAll(t.Context(), metav1.ListOptions{}); err != nil {
				t.Fatal(err)
			}
			event, _ := c.pods.reduceEvent(watch.Event{Type: watch.Modified, Object: s.More[0]})
			if err := c.pods.Update(event.Object); err != nil || logs.FilterField(zap.String("cause", "panic")).Len() == 0 {
				t.Errorf("got %v, and logged %v", err, logs.All())
			}
		})
	}
}

func TestLastStateOfAWorkflow(t *testing.T) {
	const run = "run-uid"
	begin := func(t *testing.T, c *Cache, wf *wfv1.Workflow, finalizer string) {
		wf.DeletionTimestamp, wf.Finalizers = new(metav1.Now()), []string{finalizer}
		send(c.workflows, watch.Modified, parsed(t, wf))
		wf.Finalizers = nil
	}
	for name, row := range map[string]struct {
		events           func(*testing.T, *Cache, *wfv1.Workflow)
		isKept, orphaned bool
	}{
		"the watch shows its deletion": {events: func(t *testing.T, c *Cache, wf *wfv1.Workflow) { send(c.workflows, watch.Deleted, parsed(t, wf)) }, isKept: true},
		"only a new list shows it":     {events: func(_ *testing.T, c *Cache, _ *wfv1.Workflow) { _ = c.workflows.Replace(nil, "") }},
		"but the watch showed it begin": {isKept: true, events: func(t *testing.T, c *Cache, wf *wfv1.Workflow) {
			begin(t, c, wf, "example.com/slow")
			_ = c.workflows.Replace(nil, "")
		}},
		"a namesake has replaced it": {events: func(t *testing.T, c *Cache, wf *wfv1.Workflow) {
			wf.UID = "newer"
			send(c.workflows, watch.Modified, parsed(t, wf))
		}},
		"the orphan finalizer goes before it does": {isKept: true, orphaned: true, events: func(t *testing.T, c *Cache, wf *wfv1.Workflow) {
			begin(t, c, wf, metav1.FinalizerOrphanDependents)
			send(c.workflows, watch.Deleted, parsed(t, wf))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New()
			s.Record("tethered")
			s.Workflow.Annotations[fixture.KeepFor] = "7d"
			s.Claim.OwnerReferences = []metav1.OwnerReference{ownerref.Hold(ownerref.Identity{Name: "team"})}
			s.Claim.Annotations[codec.HistoryAnnotation] = `{"runs":[{"uid":"run-uid"}]}`
			c, _ := newCache(s)
			c.claims.setConnected(true)
			c.heard.Store(new(time.Now()))
			send(c.workflows, watch.Added, parsed(t, s.Workflow))
			row.events(t, c, s.Workflow)

			// The claim comes later, as it does when its watch is behind.
			send(c.claims, watch.Added, s.Claim)
			last := c.Around(facts.RecordedClaim(s.Claim)).Workflows[run]
			if (last != nil) != row.isKept {
				t.Fatalf("got %+v", last)
			}
			if last == nil {
				return
			}
			if !last.Terminating || !last.Gone || last.Retention.For != "7d" || last.Orphaned != row.orphaned {
				t.Errorf("got %+v", last)
			}
			if c.forgetIfWritten("team", run) {
				t.Error("it was forgotten before it was written")
			}
			s.Claim.Annotations[codec.HistoryAnnotation] = `{"runs":[{"uid":"run-uid","deleted":true}]}`
			send(c.claims, watch.Modified, s.Claim)
			if !c.forgetIfWritten("team", run) || len(c.index.LastStates.Namespaces()) > 0 {
				t.Error("it is kept for ever")
			}
		})
	}
}

func TestWatchFails_ItIsResumedUnlessOnlyANewListCanHelp(t *testing.T) {
	for name, row := range map[string]struct {
		err     error
		resumes bool
	}{
		"the link is cut":          {io.ErrUnexpectedEOF, true},
		"the API server fails":     {apierrors.NewInternalError(errors.New("etcd")), true},
		"it is overloaded":         {apierrors.NewTooManyRequests("later", 0), true},
		"our version is too old":   {apierrors.NewResourceExpired("too old"), false},
		"the kind is not served":   {apierrors.NewNotFound(corev1.Resource("pods"), ""), false},
		"its CRD has been removed": {stream.ErrNotInstalled, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, _ := newCache(scene.New())
				mendedAt := time.Now().Add(time.Minute)
				c.pods.source.Watch = func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					if time.Now().Before(mendedAt) {
						return nil, row.err
					}
					return watch.NewFake(), nil
				}
				if _, err := c.pods.openWatch(t.Context(), metav1.ListOptions{}); (err == nil) != row.resumes {
					t.Errorf("as it opens: got %v", err)
				}
				if refusal, isAnAnswer := errors.AsType[*apierrors.StatusError](row.err); isAnAnswer {
					if _, isPassedOn := c.pods.reduceEvent(watch.Event{Type: watch.Error, Object: &refusal.ErrStatus}); isPassedOn == row.resumes {
						t.Errorf("once it is open: the reflector is told: %t", isPassedOn)
					}
				}
			})
		})
	}
}

func TestOneKindCannotBeRead_TheLogAndTheBoardNameItUntilItCan(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no right"))
	for name, row := range map[string]struct {
		err     error
		silence time.Duration
		want    string
	}{
		"a right is missing":  {err: forbidden, want: "pods (Forbidden)"},
		"a list never ends":   {silence: 2 * longestList, want: "pods (Timeout)"},
		"a watch is renewed":  {},
		"it is not installed": {err: stream.ErrNotInstalled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, logs := newCache(scene.New())
				for _, f := range c.feeds {
					_ = f.(toolscache.ReflectorStore).Replace(nil, "")
				}
				c.pods.source.Resource = corev1.Resource("pods")
				c.pods.setConnected(false)
				c.pods.noteFailure(row.err)
				time.Sleep(row.silence)
				c.listen(t.Context())
				isLogged := logs.FilterField(zap.String("resource", "pods")).Len() > 0
				if got := c.stalls.String(); got != row.want || isLogged != (row.want != "") {
					t.Errorf("the board says %q, and the log %v", got, logs.All())
				}

				c.pods.setConnected(true)
				time.Sleep(2 * settled)
				if c.listen(t.Context()); c.stalls.String() != "" || !c.Fresh() {
					t.Errorf("once it is mended, the board says %q", c.stalls)
				}
			})
		})
	}
}

func TestUnbrokenSince(t *testing.T) {
	for name, row := range map[string]struct {
		fault func(*Cache)
		want  bool
	}{
		"nothing happens":    {func(*Cache) {}, true},
		"a watch is renewed": {func(c *Cache) { c.pods.setConnected(false); c.pods.setConnected(true) }, true},
		"a watch is broken":  {func(c *Cache) { c.pods.setConnected(false) }, false},
		"a watch was broken for a minute": {func(c *Cache) {
			c.pods.setConnected(false)
			c.pods.brokeAt = c.pods.brokeAt.Add(-time.Minute)
			c.pods.setConnected(true)
		}, false},
		"the link was silent": {func(c *Cache) { c.heard.Store(new(time.Now().Add(-maxSilence))); c.listen(context.Background()) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, _ := newCache(scene.New())
				for _, f := range c.feeds {
					_ = f.(toolscache.ReflectorStore).Replace(nil, "")
				}
				c.listen(t.Context())
				then := time.Now()
				time.Sleep(time.Second)
				if row.fault(c); c.UnbrokenSince(then) != row.want {
					t.Errorf("want %t", row.want)
				}
			})
		})
	}
}
