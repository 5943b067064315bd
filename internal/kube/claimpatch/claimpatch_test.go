package claimpatch

import (
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func TestPatch(t *testing.T) {
	first, second := ownerref.Identity{Name: "first", UID: "1"}, ownerref.Identity{Name: "second", UID: "2"}
	const (
		noOlderRecord = `"pvc-tether/hold":null,"record.pvc-tether/lifetime":null,`
		noRecord      = noOlderRecord + `"record.pvc-tether/history":null,`
		firstRecord   = noOlderRecord + `"record.pvc-tether/history":"{\"runs\":[{\"name\":\"first\",\"uid\":\"1\"}]}"`
		firstRef      = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","name":"first","uid":"1"}`
		secondRef     = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","name":"second","uid":"2"}`
		theirRef      = `{"apiVersion":"v1","kind":"ConfigMap","name":"theirs","uid":"3"}`
		holdRef       = `{"apiVersion":"v1","kind":"Namespace","name":"team","uid":"4"}`
	)
	reasonLost := lifetime.Claim{Claim: ownerref.Claim{Identity: ownerref.Identity{Name: "data"}, ResourceVersion: "7"}}
	reasonLost.Owners = []metav1.OwnerReference{ownerref.Reference(first, false), {APIVersion: "v1", Kind: "ConfigMap", Name: "theirs", UID: "3"}}
	tethered := reasonLost
	tethered.Reason = ownerref.Tethered
	garbled := tethered
	garbled.ExpiresUnreadable = true

	taking := func(claim lifetime.Claim, action lifetime.Action) Patch {
		f := claim.Alone()
		f.Namespace.Identity = ownerref.Identity{Name: "team", UID: "4"}
		return Patch{Before: claim, After: action.Apply(f)}
	}
	release := lifetime.Release{Verdict: ownerref.Verdict{Release: ownerref.FailedRun}}
	hold := lifetime.Hold{Record: lifetime.Record{Runs: []lifetime.Run{{Identity: first}}}}
	keptForADay := taking(tethered, hold)
	keptForADay.After.Retention.For, keptForADay.After.Expires = "1d", time.Unix(0, 0)

	for name, row := range map[string]struct {
		patch                       Patch
		annotations, labels, owners string
	}{
		"a release leaves others' references": {patch: taking(tethered, release), annotations: noRecord + `"pvc-tether/reason":"failed-run"`, owners: theirRef},
		"a release drops an unreadable date": {
			patch: taking(garbled, release), annotations: noRecord + `"pvc-tether/reason":"failed-run","pvc-tether/expires":null`, owners: theirRef,
		},
		"any other change leaves that date": {patch: taking(garbled, hold), annotations: firstRecord, owners: firstRef + "," + theirRef + "," + holdRef},
		"keep needs no reason on record": {
			patch:       Patch{Before: reasonLost, After: lifetime.Keep(reasonLost, lifetime.Signature{Command: "keep"})},
			annotations: noRecord + `"pvc-tether/reason":"kept","pvc-tether/policy":"keep","record.pvc-tether/last-command":"{\"command\":\"keep\"}"`,
			owners:      theirRef,
		},
		"keep-for takes the place of its label": {
			patch:       keptForADay,
			annotations: firstRecord + `,"pvc-tether/keep-for":"1d","pvc-tether/expires":"1970-01-01T00:00:00Z"`,
			labels:      `"labels":{"pvc-tether/keep-for":null},`,
			owners:      firstRef + "," + theirRef + "," + holdRef,
		},
		"an added owner is remembered": {
			patch:       taking(tethered, lifetime.AddOwners{Runs: []ownerref.Identity{second}}),
			annotations: noRecord + `"pvc-tether/co-owners":"2","record.pvc-tether/co-owner-names":"second"`,
			owners:      firstRef + "," + theirRef + "," + secondRef,
		},
	} {
		t.Run(name, func(t *testing.T) {
			api := fake.NewClientset()
			// The fake holds no claim, and only the request matters.
			_, _ = row.patch.Apply(t.Context(), api.CoreV1())
			got := api.Actions()[0].(clienttesting.PatchAction).GetPatch()
			want := `{"metadata":{"resourceVersion":"7",` + row.labels + `"annotations":{` + row.annotations + `},"ownerReferences":[` + row.owners + `]}}`
			if !jsonpatch.Equal(got, []byte(want)) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		})
	}
}
