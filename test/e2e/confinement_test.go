package e2e

import (
	"fmt"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// asServer makes a dry run with the shipped service account's rights.
func asServer(t *testing.T, args ...string) error {
	t.Helper()
	return asServerOf(t, cluster, args...)
}

func asServerOf(t *testing.T, c *sandbox.Cluster, args ...string) error {
	t.Helper()
	_, err := c.Kubectl(t.Context(), append(args, "--dry-run=server", "--as="+fixture.User("pvc-tether-system", "pvc-tether"))...)
	return err
}

func TestOurAccountOnClaimsWithoutAHold(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, tethered := tn.Run()
	other := harness.Create(tn, fixture.Workflow("other-"))
	sharedRun, shared := tn.Run()
	tn.AwaitHeld(shared.Name, "tethered", sharedRun, join(tn, shared.Name))
	removeHold(tn, tethered)
	removeHold(tn, shared)
	unowned, disowned, theirs := fixture.Claim("unowned"), fixture.Claim("disowned"), fixture.Claim("theirs")
	unowned.Annotations[fixture.Policy], disowned.Annotations[fixture.Reason] = "keep", "tethered"
	unowned.Spec.StorageClassName = new("")
	theirs.OwnerReferences = append(theirs.OwnerReferences, fixture.OwnerOf(wf))
	harness.Create(tn, unowned)
	harness.Create(tn, disowned)
	harness.Create(tn, theirs)

	owners := func(refs string) string { return `{"metadata":{"ownerReferences":[` + refs + `]}}` }
	ref := func(wf *wfv1.Workflow) string { return wfv1.MustMarshallJSON(fixture.OwnerOf(wf)) }
	const onlyOurs, onlyBeside, allAtOnce = "may change only", "may add only", "may remove only"
	for name, row := range map[string]struct{ claim, patch, refusal string }{
		"release":                  {tethered.Name, `{"metadata":{"ownerReferences":null,"annotations":{"pvc-tether/reason":"kept","record.pvc-tether/history":null}}}`, ""},
		"add a co-owner":           {tethered.Name, owners(ref(wf) + "," + ref(other)), ""},
		"first owner":              {"unowned", owners(ref(wf)), onlyBeside},
		"first owner again":        {"disowned", owners(ref(wf)), onlyBeside},
		"swap the owner":           {tethered.Name, owners(ref(other)), onlyBeside},
		"add another kind":         {tethered.Name, owners(ref(wf) + `,{"apiVersion":"v1","kind":"ConfigMap","name":"x","uid":"1"}`), onlyBeside},
		"add an owner's UID again": {tethered.Name, owners(ref(wf) + "," + strings.Replace(ref(wf), wf.Name, "no-such-run", 1)), "may not add an owner twice"},
		"remove one of two":        {shared.Name, owners(ref(sharedRun)), allAtOnce},
		"remove someone else's":    {"theirs", owners(""), allAtOnce},
		"claim someone else's":     {"theirs", `{"metadata":{"annotations":{"pvc-tether/reason":"tethered"}}}`, "may not mark"},
		"set a policy":             {tethered.Name, `{"metadata":{"annotations":{"pvc-tether/policy":"tether"}}}`, onlyOurs},
		"change a setting":         {"unowned", `{"metadata":{"annotations":{"pvc-tether/policy":"tether"}}}`, onlyOurs},
		"remove a setting":         {"unowned", `{"metadata":{"annotations":null}}`, onlyOurs},
		"set a policy as a label":  {tethered.Name, `{"metadata":{"labels":{"pvc-tether/policy":"tether"}}}`, onlyOurs},
		"set another's label":      {tethered.Name, `{"metadata":{"labels":{"a":"b"}}}`, ""},
		"strip the protection":     {tethered.Name, `{"metadata":{"finalizers":null}}`, onlyOurs},
		"bind to another volume":   {"unowned", `{"spec":{"volumeName":"pv"}}`, onlyOurs},
	} {
		t.Run(name, func(t *testing.T) {
			err := asServer(t, "patch", "-n", tn.Name, "pvc", row.claim, "--type=merge", "-p", row.patch)
			if row.refusal == "" {
				harness.Must(t, err)
			} else {
				wantError(t, err, row.refusal)
			}
		})
	}
	wantError(t, asServer(t, "delete", "-n", tn.Name, "pvc", tethered.Name), "may delete or let go of only")
}

// Deleting takes the reason "expiring" and the hold as sole owner. No patch of ours may bring a claim nearer to that than its Workflow's deletion would.
func TestOurAccountOnHeldClaims(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	plainRun, plain := tn.Run()
	removeHold(tn, plain)
	held := func() (*wfv1.Workflow, *corev1.PersistentVolumeClaim) {
		wf, claim := tn.Run()
		tn.Annotate(claim, fixture.KeepFor, "7d")
		return wf, tn.AwaitHeld(claim.Name, "tethered", wf)
	}
	heldRun, tethered := held()
	goneRun, expiring := held()
	tn.Delete(goneRun)
	tn.AwaitHeld(expiring.Name, "expiring")
	hold, workflow := wfv1.MustMarshallJSON(tethered.OwnerReferences[1]), func(wf *wfv1.Workflow) string { return wfv1.MustMarshallJSON(fixture.OwnerOf(wf)) }
	patch := func(reason string, owners ...string) string {
		return fmt.Sprintf(`{"metadata":{"annotations":{"pvc-tether/reason":%q},"ownerReferences":[%s]}}`, reason, strings.Join(owners, ","))
	}
	// These are as a person might leave them.
	byHand := func(name, reason string, owners ...string) string {
		claim := harness.Create(tn, fixture.Claim(name))
		// Otherwise the server would release it as a copy.
		tn.Annotate(claim, fixture.History, fmt.Sprintf(`{"claim":%q}`, claim.UID))
		tn.Patch(claim, patch(reason, owners...))
		return name
	}
	theirs := wfv1.MustMarshallJSON(tn.ServiceOwner())
	operators, forged, shared := byHand("of-an-operator", "", hold), byHand("forged", "expiring"), byHand("shared", "expiring", hold, theirs)
	deadHold := strings.Replace(hold, string(tethered.OwnerReferences[1].UID), "dead", 1)
	holdAsWorkflow := strings.Replace(workflow(goneRun), string(goneRun.UID), string(tethered.OwnerReferences[1].UID), 1)

	const onlyBeside, allAtOnce, mark = "may add only", "may remove only", "may not mark"
	for name, row := range map[string]struct{ claim, patch, refusal string }{
		"add the hold":                      {plain.Name, patch("tethered", workflow(plainRun), hold), ""},
		"release, hold included":            {tethered.Name, `{"metadata":{"ownerReferences":null,"annotations":{"pvc-tether/reason":"kept","record.pvc-tether/history":null}}}`, ""},
		"tether an expiring claim again":    {expiring.Name, patch("tethered", hold, workflow(plainRun)), ""},
		"hold an unowned claim":             {forged, patch("expiring", hold), onlyBeside},
		"add a hold that is no owner":       {plain.Name, patch("tethered", workflow(plainRun), deadHold), onlyBeside},
		"swap the Workflow for the hold":    {plain.Name, patch("tethered", hold), onlyBeside},
		"remove the Workflow, not the hold": {tethered.Name, patch("tethered", hold), allAtOnce},
		"remove the hold, not the Workflow": {tethered.Name, patch("tethered", workflow(heldRun)), allAtOnce},
		"swap the hold for a dead Workflow": {expiring.Name, patch("tethered", workflow(goneRun)), onlyBeside},
		"remove the other owner":            {shared, patch("expiring", hold), allAtOnce},
		"add the hold's UID as a Workflow":  {tethered.Name, patch("tethered", workflow(heldRun), hold, holdAsWorkflow), "may not add an owner twice"},
		"expire a claim whose run lives":    {tethered.Name, patch("expiring", workflow(heldRun), hold), mark},
		"expire an operator's claim":        {operators, patch("expiring", hold), mark},
		"tether an operator's claim":        {operators, patch("tethered", hold), mark},
	} {
		t.Run(name, func(t *testing.T) {
			if err := asServer(t, "patch", "-n", tn.Name, "pvc", row.claim, "--type=merge", "-p", row.patch); row.refusal == "" {
				harness.Must(t, err)
			} else {
				wantError(t, err, row.refusal)
			}
		})
	}
	harness.Must(t, asServer(t, "delete", "-n", tn.Name, "pvc", expiring.Name))
	for _, claim := range []string{plain.Name, tethered.Name, operators, forged, shared} {
		wantError(t, asServer(t, "delete", "-n", tn.Name, "pvc", claim), "may delete or let go of only")
	}
	for _, mode := range []string{"audit", "off", "enforced", ""} {
		tn.SetMode(mode)
		harness.Eventually(t, func() error {
			if err := asServer(t, "delete", "-n", tn.Name, "pvc", expiring.Name); err == nil || !strings.Contains(err.Error(), "only in a namespace") {
				return fmt.Errorf("in mode %q the deletion gave: %w", mode, err)
			}
			return nil
		})
	}
	tn.SetMode("Enforce")
	harness.Eventually(t, func() error { return asServer(t, "delete", "-n", tn.Name, "pvc", expiring.Name) })
}

func TestClusterAdminIsNamedLikeUs_PoliciesLeaveItAlone(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	_, claim := tn.Run()
	installer := fixture.User(tn.Name, "pvc-tether-installer")
	harness.Kubectl(t, cluster, "create", "clusterrolebinding", tn.Name, "--clusterrole=cluster-admin", "--user="+installer)
	harness.Must(t, cluster.AwaitAccess(t.Context(), installer, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}, true))
	const upgrade = `[{"op":"add","path":"/webhooks/0/timeoutSeconds","value":4}]`
	harness.Kubectl(t, cluster, "patch", "mutatingwebhookconfiguration", "pvc-tether", "--type=json", "-p", upgrade, "--dry-run=server", "--as="+installer)
	tn.Kubectl("delete", "pvc", claim.Name, "--dry-run=server", "--as="+installer)
}

func TestOurAccountElsewhere(t *testing.T) {
	t.Parallel()
	patchHook := func(op string) error {
		return asServer(t, "patch", "mutatingwebhookconfiguration", "pvc-tether", "--type=json", "-p", "["+op+"]")
	}
	harness.Must(t, patchHook(`{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"AAAA"}`))
	for field, value := range map[string]string{
		"rules/0/resources": `["secrets"]`, "failurePolicy": `"Fail"`, "namespaceSelector": `{}`, "matchConditions": `[]`, "clientConfig/service/name": `"other"`,
	} {
		wantError(t, patchHook(fmt.Sprintf(`{"op":"add","path":"/webhooks/0/%s","value":%s}`, field, value)), "only the caBundle")
	}
	wantError(t, asServer(t, "create", "secret", "generic", "other", "-n", "pvc-tether-system"), "forbidden")
	wantError(t, asServer(t, "create", "configmap", "other", "-n", "default"), "forbidden")
}
