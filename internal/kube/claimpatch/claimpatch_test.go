package claimpatch

import (
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func TestPatch(t *testing.T) {
	first, second := ownerref.Identity{Name: "first", UID: "1"}, ownerref.Identity{Name: "second", UID: "2"}
	team := ownerref.Identity{Name: "team", UID: "4"}
	const (
		noHold    = `"pvc-tether/hold":null,"pvc-tether/expires":null,"record.pvc-tether/lifetime":null,"record.pvc-tether/last-command":null,`
		firstRef  = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","name":"first","uid":"1"}`
		secondRef = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","name":"second","uid":"2"}`
		theirRef  = `{"apiVersion":"v1","kind":"ConfigMap","name":"theirs","uid":"3"}`
	)
	unowned := ownerref.Claim{Identity: ownerref.Identity{Name: "data"}, ResourceVersion: "7"}
	reasonLost := unowned
	reasonLost.Owners = []metav1.OwnerReference{ownerref.Reference(first, false), {APIVersion: "v1", Kind: "ConfigMap", Name: "theirs", UID: "3"}}
	tethered := reasonLost
	tethered.Reason = ownerref.Tethered

	for name, row := range map[string]struct {
		patch               Patch
		annotations, owners string
	}{
		"release leaves others' references": {For(tethered, team, lifetime.Step{Change: ownerref.Change{Release: ownerref.FailedRun}}), noHold + `"pvc-tether/reason":"failed-run"`, theirRef},
		"keep needs no reason on record":    {Keep(reasonLost), noHold + `"pvc-tether/reason":"kept","pvc-tether/policy":"keep"`, theirRef},
		"an added owner is remembered": {
			For(tethered, team, lifetime.Step{Change: ownerref.Change{Add: []ownerref.Identity{second}}}), `"pvc-tether/co-owners":"2","record.pvc-tether/co-owner-names":"second"`, firstRef + "," + theirRef + "," + secondRef,
		},
		"terms bring the hold": {
			For(tethered, team, lifetime.Step{Change: ownerref.Change{Terms: &ownerref.Terms{Succeeded: true}}}), `"pvc-tether/hold":"{\"succeeded\":true}"`,
			firstRef + "," + theirRef + `,{"apiVersion":"v1","kind":"Namespace","name":"team","uid":"4"}`,
		},
		"adopt records the creator": {
			Adopt(lifetime.Claim{Claim: unowned}.Alone(), ownerref.Adoption{Owners: []ownerref.Identity{first, second}}),
			noHold + `"pvc-tether/reason":"tethered","pvc-tether/workflow":"first/1","pvc-tether/co-owners":"2","record.pvc-tether/co-owner-names":"second"`, firstRef + "," + secondRef,
		},
	} {
		t.Run(name, func(t *testing.T) {
			api := fake.NewClientset()
			// The fake holds no claim, and only the request matters.
			_, _ = row.patch.Apply(t.Context(), api.CoreV1())
			got := api.Actions()[0].(clienttesting.PatchAction).GetPatch()
			want := `{"metadata":{"resourceVersion":"7","annotations":{` + row.annotations + `},"ownerReferences":[` + row.owners + `]}}`
			if !jsonpatch.Equal(got, []byte(want)) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		})
	}
}
