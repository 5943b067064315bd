package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var (
	owner, other = ownerref.Identity{Name: "owner", UID: "owner-uid"}, ownerref.Identity{Name: "other", UID: "other-uid"}
	keep         = ownerref.Setting{Value: "keep", Set: true}
	claimKey     = types.NamespacedName{Namespace: "team", Name: "data"}
)

// view is the cluster as the cache has it, or as it is. As a Live it notes each request.
type view struct {
	usage    ownerref.Usage
	requests *[]string
	trouble  error
}

// newView has a claim that one running Workflow owns and one bare pod mounts.
func newView(requests *[]string) *view {
	return &view{requests: requests, usage: ownerref.Usage{
		Claim: ownerref.Claim{
			Identity: ownerref.Identity{Name: claimKey.Name, UID: "claim-uid"}, Namespace: claimKey.Namespace, ResourceVersion: "1",
			Reason: ownerref.Tethered, Owners: []metav1.OwnerReference{ownerref.Reference(owner, false)},
		},
		Pods:      []ownerref.Pod{{Identity: ownerref.Identity{Name: "pod", UID: "pod-uid"}}},
		Workflows: map[types.UID]*ownerref.Workflow{owner.UID: {Identity: owner}, other.UID: {Identity: other}},
	}}
}

func (v *view) Usage(types.NamespacedName) (ownerref.Usage, bool) {
	return v.UsageOf(v.usage.Claim), true
}

func (v *view) UsageOf(claim ownerref.Claim) ownerref.Usage {
	u := v.usage
	u.Claim, u.Pods, u.Workflows = claim, slices.Clone(u.Pods), maps.Clone(u.Workflows)
	return u
}

func (*view) OnChange(func(ownerref.Usage)) {}

func (*view) OnDeletion(func(*ownerref.Claim)) {}

func (*view) Retained(context.Context, string) (bool, error) { return false, nil }

func (v *view) note(request string) { *v.requests = append(*v.requests, request) }

func (v *view) Claim(context.Context, string, ownerref.Identity) (*ownerref.Claim, error) {
	v.note("get claim")
	return &v.usage.Claim, nil
}

func (v *view) Pod(context.Context, string, ownerref.Identity) (*ownerref.Pod, error) {
	v.note("get pod")
	return &v.usage.Pods[0], nil
}

func (v *view) Workflow(_ context.Context, _ string, id ownerref.Identity) (*ownerref.Workflow, error) {
	v.note("get " + id.Name)
	return v.usage.Workflows[id.UID], nil
}

func (v *view) WorkflowLives(ctx context.Context, namespace string, id ownerref.Identity) (bool, error) {
	wf, err := v.Workflow(ctx, namespace, id)
	return wf != nil, err
}

func (*view) Fresh() bool { return true }

func (v *view) Unfinished(context.Context, string, ownerref.Consumer) (bool, error) {
	v.note("get task")
	return len(v.usage.Consumers) > 0, nil
}

func (v *view) Survey(context.Context, string) (*index.Index, error) {
	v.note("list all")
	ix := index.New()
	for _, consumer := range v.usage.Consumers {
		consumer.Claims = []string{claimKey.Name}
		ix.AddConsumerKind().Put(claimKey.Namespace, consumer.Name, &consumer)
	}
	return ix, v.trouble
}

// api refuses a patch whose resourceVersion is not the live claim's, and notes the others.
func (v *view) api() Writer {
	api := fake.NewClientset()
	api.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		var patch corev1.PersistentVolumeClaim
		if err := json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), &patch); err != nil {
			return true, nil, err
		}
		if patch.ResourceVersion != v.usage.Claim.ResourceVersion {
			return true, nil, apierrors.NewConflict(corev1.Resource("persistentvolumeclaims"), claimKey.Name, errors.New("stale"))
		}
		v.note(strings.TrimSpace(fmt.Sprintf("patch to %d owners %s", len(patch.OwnerReferences), patch.Annotations[ownerref.ReasonAnnotation])))
		return true, &patch, nil
	})
	api.PrependReactor("delete", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		preconditions := action.(clienttesting.DeleteAction).GetDeleteOptions().Preconditions
		v.note(fmt.Sprintf("delete %s at %s", *preconditions.UID, *preconditions.ResourceVersion))
		return true, nil, nil
	})
	return api.CoreV1()
}

type change func(*ownerref.Usage)

// orphan leaves the claim with only its hold, under keep-for: 1h and keep-failed-for: 2h.
func orphan(u *ownerref.Usage) {
	u.Claim.Owners, u.Claim.Creator = []metav1.OwnerReference{ownerref.Hold(ownerref.Identity{Name: "team", UID: "team-uid"})}, owner
	u.Claim.Retention, u.Pods = ownerref.Retention{For: "1h", FailedFor: "2h"}, nil
}

func TestReconcile(t *testing.T) {
	finish := func(u *ownerref.Usage) { u.Workflows[owner.UID].Finished = true }
	share := func(u *ownerref.Usage) { u.Pods[0].Workflow = other }
	sayKeep := func(u *ownerref.Usage) { u.Workflows[owner.UID].Policy = keep }
	lose := func(id ownerref.Identity) change { return func(u *ownerref.Usage) { delete(u.Workflows, id.UID) } }
	edit := func(u *ownerref.Usage) { u.Claim.ResourceVersion = "2" }
	for name, row := range map[string]struct {
		// both applies to the cache and the cluster, and the next two to one each. seen is what an earlier event showed.
		both, cached, live, seen change
		want                     []string
		lost                     float64
	}{
		"nothing to do, nothing is asked":    {},
		"keep needs no read":                 {both: sayKeep, want: []string{"patch to 0 owners kept"}},
		"keep was seen, and its run is gone": {both: lose(owner), seen: sayKeep, want: []string{"patch to 0 owners kept"}},
		"keep was seen on an older namesake": {seen: func(u *ownerref.Usage) { sayKeep(u); u.Claim.UID = "older" }, lost: 1},
		"a new owner is read":                {both: share, want: []string{"get other", "patch to 2 owners"}},
		"an outliving pod is read":           {both: finish, want: []string{"get pod", "patch to 0 owners outlived-run"}},
		"stale: the Job has finished": {
			both: func(u *ownerref.Usage) { finish(u); u.Pods = nil }, cached: func(u *ownerref.Usage) { u.Consumers = []ownerref.Consumer{{Task: true}} }, want: []string{"get task"},
		},
		"a countdown starts":              {both: func(u *ownerref.Usage) { orphan(u); lose(owner)(u) }, want: []string{"patch to 1 owners expiring"}},
		"a person removed the Workflow":   {both: orphan, want: []string{"get owner", "patch to 0 owners disowned"}},
		"stale: the collector removed it": {both: orphan, live: lose(owner), want: []string{"get owner"}},
		"a held claim's run said keep":    {both: func(u *ownerref.Usage) { orphan(u); lose(owner)(u) }, seen: func(u *ownerref.Usage) { orphan(u); sayKeep(u) }, want: []string{"patch to 0 owners kept"}},
		"stale: the new owner is gone":    {both: share, live: lose(other), want: []string{"get other"}},
		"stale: the pod has finished":     {both: finish, live: func(u *ownerref.Usage) { u.Pods[0].Finished = true }, want: []string{"get pod"}},
		"stale: the owner is only new":    {cached: lose(owner), want: []string{"get owner"}},
		"stale: the pod's run is only new": {
			both: func(u *ownerref.Usage) { finish(u); share(u) }, cached: lose(other), want: []string{"get other", "patch to 2 owners"},
		},
		"stale: the claim was edited":       {both: sayKeep, live: edit, want: []string{"get claim", "patch to 0 owners kept"}},
		"stale: the collector came first":   {both: sayKeep, live: func(u *ownerref.Usage) { edit(u); u.Claim.Terminating = true }, want: []string{"get claim"}, lost: 1},
		"stale: another replica came first": {both: sayKeep, live: func(u *ownerref.Usage) { edit(u); u.Claim.Owners = nil }, want: []string{"get claim"}},
		"the cache holds part of the claim": {both: sayKeep, cached: func(u *ownerref.Usage) { u.Claim.ResourceVersion = "" }, want: []string{"get claim", "patch to 0 owners kept"}},
		"stale: a person released it":       {both: share, live: func(u *ownerref.Usage) { edit(u); u.Claim.Owners = nil }, want: []string{"get other", "get claim"}},
	} {
		t.Run(name, func(t *testing.T) {
			var requests []string
			build := func(changes ...change) *view {
				v := newView(&requests)
				for _, apply := range changes {
					if apply != nil {
						apply(&v.usage)
					}
				}
				return v
			}
			live := build(row.both, row.live)
			c := New(build(row.both, row.cached), live, live.api(), zap.NewNop(), prometheus.NewRegistry())
			c.due.note(claimKey, build(row.seen).usage)
			if err := c.reconcile(t.Context(), claimKey); err != nil {
				t.Fatal(err)
			}
			if got := testutil.ToFloat64(c.metrics.lost); got != row.lost {
				t.Errorf("counted %v lost claims", got)
			}
			if diff := cmp.Diff(row.want, requests); diff != "" || len(c.due.byClaim) > 0 {
				t.Errorf("%d releases are still due; requests (-want +got):\n%s", len(c.due.byClaim), diff)
			}
		})
	}
}

func TestDeadlineHasPassed(t *testing.T) {
	serve := func(u *ownerref.Usage) { u.Consumers = []ownerref.Consumer{{Kind: "Deployment"}} }
	for name, row := range map[string]struct {
		cached, live change
		trouble      error
		deleted      bool
	}{
		"nothing wants it":             {deleted: true},
		"only the live reading shows":  {live: serve},
		"it came during that reading":  {cached: serve},
		"the deadline was moved":       {cached: func(u *ownerref.Usage) { u.Claim.Expires = time.Now().Add(time.Hour) }},
		"one kind could not be listed": {trouble: errors.New("forbidden")},
	} {
		t.Run(name, func(t *testing.T) {
			var requests []string
			cached, live := newView(&requests), newView(&requests)
			for v, apply := range map[*view]change{cached: row.cached, live: row.live} {
				orphan(&v.usage)
				v.usage.Workflows, v.usage.Claim.Reason, v.usage.Claim.Expires = nil, ownerref.Expiring, time.Now().Add(-time.Hour)
				if v.trouble = row.trouble; apply != nil {
					apply(&v.usage)
				}
			}
			err := New(cached, live, live.api(), zap.NewNop(), prometheus.NewRegistry()).deleteUnwanted(t.Context(), "team", []string{"data"})
			if !errors.Is(err, row.trouble) || slices.Contains(requests, "delete claim-uid at 1") != row.deleted {
				t.Errorf("got %v, after %v", err, requests)
			}
		})
	}
}

func TestReconcilePanics_ItBecomesAnError(t *testing.T) {
	cached := newView(new([]string))
	cached.usage.Claim.Policy = keep
	// With no client, the patch panics.
	if err := New(cached, cached, nil, zap.NewNop(), prometheus.NewRegistry()).reconcile(t.Context(), claimKey); err == nil || !strings.Contains(err.Error(), "panic") {
		t.Errorf("got %v", err)
	}
}
