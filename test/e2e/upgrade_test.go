package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// format1Claim is a claim as the first release left it. Do not change this to follow the product.
const format1Claim = `{"apiVersion":"v1","kind":"PersistentVolumeClaim",
	"metadata":{"name":%q,"annotations":{"pvc-tether/reason":%q,"pvc-tether/workflow":"%s/%s"%s},"ownerReferences":[%s]},
	"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`

const format1Reference = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow","name":%q,"uid":%q,"blockOwnerDeletion":%t}`

// format1CA is the Secret as the first release stored it: a P-256 CA, with its key in SEC 1 form.
func format1CA(t *testing.T) *corev1.Secret {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "pvc-tether-ca", SerialNumber: rand.Text()}, NotBefore: time.Now().AddDate(0, -1, 0), NotAfter: time.Now().AddDate(0, 11, 0),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	harness.Must(t, err)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "pvc-tether-system", Name: "pvc-tether-ca"}, Data: map[string][]byte{
		"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), "tls.key": pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
	}}
}

func TestOlderClaimHasNoHold_ItGetsOneInAnyMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"enforce", "audit", "off", ""} {
		t.Run("mode="+mode, func(t *testing.T) {
			tn := parallelTenant(t, mode)
			wf := harness.Create(tn, fixture.Workflow("run-"))
			claim := harness.Create(tn, fixture.Claim(wf.Name+"-data"))
			// By a patch, since admission would take a new claim with these marks for a copy.
			tn.Patch(claim, fmt.Sprintf(`{"metadata":{"annotations":{"pvc-tether/reason":"tethered","pvc-tether/workflow":"%s/%s"},"ownerReferences":[%s]}}`,
				wf.Name, wf.UID, fmt.Sprintf(format1Reference, wf.Name, wf.UID, false)))
			tn.AwaitHeld(claim.Name, "tethered", wf)
		})
	}
}

func TestUpgradeFromFormat1_AllThatWasStoredOpensWhole(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	tn := harness.NewTenant(t, c, "enforce")
	harness.Kubectl(t, c, "apply", "-f", "deploy/server/namespace.yaml")
	ca := format1CA(t)
	harness.Must(t, c.Client.Create(t.Context(), ca))

	creator, joined, removed := harness.Create(tn, fixture.Workflow("run-")), harness.Create(tn, fixture.Workflow("run-")), harness.Create(tn, fixture.Workflow("run-"))
	reference := func(wf *wfv1.Workflow) string { return fmt.Sprintf(format1Reference, wf.Name, wf.UID, wf == creator) }
	name := func(suffix string) string { return creator.Name + "-" + suffix }
	want := map[string]string{}
	for _, stored := range []struct{ suffix, reason, annotations, owners, manager, state string }{
		{"plain", "tethered", "", reference(creator), "kubectl-create", "tethered"},
		{"shared", "tethered", fmt.Sprintf(`,"pvc-tether/co-owners":"%s,%s"`, joined.UID, removed.UID), reference(creator) + "," + reference(joined), "pvc-tether", "tethered"},
		{"wanted", "tethered", "", reference(creator), "kubectl-create", "tethered"},
		{"audited", "audit", "", "", "kubectl-create", "would-be-tethered"},
		{"served", "used-by-service", "", "", "pvc-tether", "released"},
		{"mistyped-later", "invalid-policy", `,"pvc-tether/policy":"kepp"`, "", "pvc-tether", "released"},
		{"mistyped", "invalid-policy", `,"pvc-tether/policy":"kepp"`, "", "kubectl-create", "unowned"},
		{"marked", "kept", `,"pvc-tether/policy":"keep"`, "", "pvc-tether", "kept"},
	} {
		manifest := fmt.Sprintf(format1Claim, name(stored.suffix), stored.reason, creator.Name, creator.UID, stored.annotations, stored.owners)
		_, err := c.Run(t.Context(), manifest, c.Tools.Kubectl, "create", "-n", tn.Name, "-f", "-", "--field-manager="+stored.manager)
		harness.Must(t, err)
		want[name(stored.suffix)] = stored.state
	}
	harness.Create(tn, fixture.StepPod(removed, name("shared")))

	harness.Must(t, c.Install(t.Context()))
	if err := harness.CheckTrust(t, c, ca.Data["tls.crt"]); err != nil || !bytes.Equal(harness.StoredCA(t, c), ca.Data["tls.crt"]) {
		t.Errorf("the stored CA is no longer the one in use (%v)", err)
	}
	if diff := cmp.Diff(want, states(tn)); diff != "" {
		t.Errorf("states (-want +got):\n%s", diff)
	}
	// The owner that a person removed is not put back.
	tn.AwaitHeld(name("shared"), "tethered", creator, joined, join(tn, name("shared")))
	tn.Kubectl("annotate", "pvc", name("wanted"), fixture.Policy+"=keep")
	tn.Await(name("wanted"), "kept")
	tn.Kubectl("tether", "adopt", "--all", "--yes")
	plain, audited := tn.AwaitHeld(name("plain"), "tethered", creator), tn.AwaitHeld(name("audited"), "tethered", creator)
	tn.Delete(creator)
	tn.AwaitGone(plain)
	tn.AwaitGone(audited)
}
