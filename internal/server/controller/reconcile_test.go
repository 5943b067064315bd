package controller

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var forbidden = apierrors.NewForbidden(corev1.Resource("any"), "", errors.New("no"))

func all(changes ...change) change {
	return func(v *view) {
		for _, apply := range changes {
			apply(v)
		}
	}
}

// anHour puts keep-for: 1h on the Workflow, and on record.
func anHour(v *view) {
	v.Pods, v.Workflows[owner.UID].Retention.For = nil, "1h"
	v.Record.Settings = []lifetime.Entry{{Kind: ownerref.OnWorkflow, UID: owner.UID, Said: ownerref.Retention{For: "1h"}}}
}

// untie leaves the claim with only its hold.
func untie(v *view) {
	anHour(v)
	v.Claim.Owners = v.Claim.Owners[1:]
}

// older is a claim that an earlier release tethered.
func older(v *view) { v.Claim.Owners, v.Record = v.Claim.Owners[:1], nil }

func lose(id ownerref.Identity) change { return func(v *view) { delete(v.Workflows, id.UID) } }

func seeItsEnd(v *view) { v.Workflows[owner.UID].Terminating, v.Workflows[owner.UID].Gone = true, true }

func keepFor(value string) change {
	return func(v *view) { v.Workflows[owner.UID].Retention.For = value }
}

func TestReconcile(t *testing.T) {
	finish := func(v *view) { v.Workflows[owner.UID].Finished = true }
	share := func(v *view) { v.Pods[0].Workflow = other }
	sayKeep := func(v *view) { v.Workflows[owner.UID].Policy = keep }
	edit := func(v *view) { v.Claim.ResourceVersion = "2" }
	const starts, announces, rewrites = "patch to 1 owners expiring", "patch to 1 owners", "patch to 2 owners"
	for name, row := range map[string]struct {
		// both applies to the cache and the cluster, and the next two to one each. seen is what an earlier event showed.
		both, cached, live, seen change
		want                     []string
		err                      error
		lost                     float64
	}{
		"nothing to do, nothing is asked":    {},
		"keep needs no read":                 {both: sayKeep, want: []string{"patch to 0 owners kept"}},
		"keep was seen, and its run is gone": {both: lose(owner), seen: sayKeep, want: []string{"patch to 0 owners kept"}},
		"keep was seen on an older namesake": {seen: all(sayKeep, func(v *view) { v.Claim.UID = "older" }), lost: 1},
		"a new owner is read":                {both: share, want: []string{"get other", "patch to 3 owners"}},
		"an outliving pod is read":           {both: finish, want: []string{"get pod", "patch to 0 owners outlived-run"}},
		"a first hold needs no read":         {both: older, want: []string{"patch to 2 owners"}},
		"a deleted step asked for time": {
			seen: func(v *view) { v.Pods[0].Terminating, v.Pods[0].Retention.For = true, "1h" }, want: []string{"get namespace", rewrites},
		},
		"a rewrite is read":                             {both: all(anHour, keepFor("0")), want: []string{"get namespace", "get owner", rewrites}},
		"one kind is unreadable, and it is not held up": {both: all(anHour, keepFor("7d")), cached: func(v *view) { v.stale = true }, want: []string{"get namespace", "get owner", rewrites}},
		"stale: the setting is not so short":            {both: anHour, cached: keepFor("0"), want: []string{"get namespace", "get owner"}},
		"stale: its last state is yet to come":          {both: anHour, cached: keepFor("0"), live: lose(owner), want: []string{"get namespace", "get owner"}, err: errWatchIsBehind},
		"a countdown starts, and is announced":          {both: all(untie, seeItsEnd), want: []string{"get namespace", starts, "warn", announces}},
		"but its warning is refused": {
			both: all(untie, seeItsEnd), live: func(v *view) { v.refusal = forbidden }, want: []string{"get namespace", starts, "warn"}, err: forbidden,
		},
		"a person removed the Workflow":   {both: untie, want: []string{"get owner", "patch to 0 owners disowned"}},
		"stale: the collector removed it": {both: untie, live: lose(owner), want: []string{"get owner"}, err: errWatchIsBehind},
		"a held claim's run said keep":    {both: all(untie, lose(owner)), seen: all(untie, sayKeep), want: []string{"patch to 0 owners kept"}},
		"stale: the Job has finished": {
			both: all(finish, func(v *view) { v.Pods = nil }), cached: func(v *view) { v.Consumers = []ownerref.Consumer{{Task: true}} }, want: []string{"get task"},
		},
		"stale: the new owner is gone":      {both: share, live: lose(other), want: []string{"get other"}},
		"stale: the pod has finished":       {both: finish, live: func(v *view) { v.Pods[0].Finished = true }, want: []string{"get pod"}},
		"stale: the owner is only new":      {cached: lose(owner), want: []string{"get owner"}},
		"stale: the pod's run is only new":  {both: all(finish, share), cached: lose(other), want: []string{"get other", "patch to 3 owners"}},
		"stale: the claim was edited":       {both: sayKeep, live: edit, want: []string{"get claim", "patch to 0 owners kept"}},
		"stale: the collector came first":   {both: sayKeep, live: all(edit, func(v *view) { v.Claim.Terminating = true }), want: []string{"get claim"}, lost: 1},
		"stale: another replica came first": {both: sayKeep, live: all(edit, func(v *view) { v.Claim.Owners = nil }), want: []string{"get claim"}},
		"the cache holds part of the claim": {both: sayKeep, cached: func(v *view) { v.Claim.ResourceVersion = "" }, want: []string{"get claim", "patch to 0 owners kept"}},
		"stale: a person released it":       {both: share, live: all(edit, func(v *view) { v.Claim.Owners = nil }), want: []string{"get other", "get claim"}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newView(row.both, row.live)
			c := newController(t, newView(row.both, row.cached), cluster)
			seen := newView(row.seen).Facts
			seen.Partial = true
			c.notes.take(seen)
			if err := c.reconcile(t.Context(), claimKey); !errors.Is(err, row.err) {
				t.Fatalf("got %v, want %v", err, row.err)
			}
			if got := testutil.ToFloat64(c.metrics.lost); got != row.lost {
				t.Errorf("counted %v lost claims", got)
			}
			if diff := cmp.Diff(row.want, cluster.requests); diff != "" || len(c.notes.byClaim) > 0 {
				t.Errorf("%d notes are left; requests (-want +got):\n%s", len(c.notes.byClaim), diff)
			}
		})
	}
}

func TestStepIsDeletedAsARunJoins_ItsLengthIsStillRecorded(t *testing.T) {
	v := newView(func(v *view) { v.Pods[0].Workflow = other })
	c := newController(t, v, v)
	c.notes.take(newView(func(v *view) { v.Pods[0].UID, v.Pods[0].Terminating, v.Pods[0].Retention.For = "gone", true, "30d" }).Facts)
	if err := c.reconcile(t.Context(), claimKey); err != nil || c.notes.get(claimKey) == nil || c.queue.Len() != 1 {
		t.Errorf("got %v, and no further turn for the note, after %v", err, v.requests)
	}
}

func TestRunsEndWasNotSeen_AnotherReplicaGetsAMinuteOfUnbrokenCaches(t *testing.T) {
	for name, row := range map[string]struct {
		meanwhile change
		want      []string
	}{
		"nobody records it":      {func(*view) {}, []string{"get owner", "patch to 0 owners end-unseen"}},
		"the caches broke":       {func(v *view) { v.brokenUntil = time.Now() }, nil},
		"another replica saw it": {func(v *view) { v.Record.Runs[0].Deleted = true }, []string{"get namespace", "patch to 1 owners expiring", "warn", "patch to 1 owners"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v := newView(untie, lose(owner))
				c := newController(t, v, v)
				review := func() {
					if err := c.reconcile(t.Context(), claimKey); err != nil {
						t.Fatal(err)
					}
				}
				review()
				time.Sleep(patienceForAnEnd - time.Second)
				if review(); len(v.requests) > 0 {
					t.Errorf("within the minute, it got %v", v.requests)
				}
				row.meanwhile(v)
				time.Sleep(time.Second)
				if review(); !slices.Equal(v.requests, row.want) {
					t.Errorf("got %v", v.requests)
				}
			})
		})
	}
}

func TestSettingChangesAfterAnUnseenEnd_TheMinuteGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newView(untie, lose(owner))
		c := newController(t, v, v)
		for _, keepFor := range []string{"", "1h", ""} {
			v.Namespace.Retention.For = keepFor
			if err := c.reconcile(t.Context(), claimKey); err != nil {
				t.Fatal(err)
			}
			time.Sleep(patienceForAnEnd / 2)
		}
		if !slices.Contains(v.requests, "patch to 0 owners end-unseen") {
			t.Errorf("got %v", v.requests)
		}
	})
}

func TestReconcilePanics_ItBecomesAnError(t *testing.T) {
	v := newView(func(v *view) { v.Claim.Policy = keep })
	c := newController(t, v, v)
	// With no client, the patch panics.
	c.Core = nil
	if err := c.reconcile(t.Context(), claimKey); err == nil || !strings.Contains(err.Error(), "panic") {
		t.Errorf("got %v", err)
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	queue := newClaimQueue()
	defer queue.ShutDown()
	for _, name := range []string{"a1", "a2", "a3", "b1", "c1", "b2"} {
		queue.Add(types.NamespacedName{Namespace: name[:1], Name: name})
	}
	var got []string
	for queue.Len() > 0 {
		key, _ := queue.Get()
		got = append(got, key.Name)
	}
	if want := []string{"a1", "b1", "c1", "a2", "b2", "a3"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
