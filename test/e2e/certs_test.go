package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// KFP 4505, 4687.
func TestCertificatesAreDamaged_TheyHealUnaided(t *testing.T) {
	kubectl := func(args ...string) func() {
		return func() { harness.Kubectl(t, cluster, append(args, "-n", "pvc-tether-system")...) }
	}
	for _, row := range []struct {
		name   string
		damage func()
		newCA  bool
	}{
		{"manifests applied again", func() { harness.Kubectl(t, cluster, "apply", "-k", "deploy") }, false},
		{"caBundle wiped", func() { harness.SetBundles(t, cluster, nil) }, false},
		{"caBundle corrupt", func() { harness.SetBundles(t, cluster, []byte("junk")) }, false},
		{"Secret deleted", kubectl("delete", "secret", "pvc-tether-ca"), true},
		{"Secret corrupt", kubectl("patch", "secret", "pvc-tether-ca", "-p", `{"stringData":{"tls.key":"junk"}}`), true},
	} {
		t.Run(row.name, func(t *testing.T) {
			before := harness.StoredCA(t, cluster)
			row.damage()
			harness.Eventually(t, func() error {
				ca := harness.StoredCA(t, cluster)
				if bytes.Equal(ca, before) == row.newCA {
					return fmt.Errorf("want a new CA: %t", row.newCA)
				}
				return harness.CheckTrust(t, cluster, ca)
			})
			harness.Must(t, cluster.AwaitServing(t.Context()))
		})
	}
}

// The test does cert-manager's part: it fills the Secret and injects caBundle.
func TestCertManagerOverlay_ServesAndReloadsFilesWithoutOurRights(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	rendered := strings.Split(harness.Kubectl(t, c, "kustomize", "deploy/certs/cert-manager"), "---\n")
	wantContains(t, strings.Join(rendered, ""), "cert-manager.io/inject-ca-from: pvc-tether-system/pvc-tether\n", "secretName: pvc-tether-tls", "- "+harness.ServiceName)
	builtIn := slices.DeleteFunc(rendered, func(doc string) bool { return strings.HasPrefix(doc, "apiVersion: cert-manager.io/") })
	_, err := c.Run(t.Context(), strings.Join(builtIn, "---\n"), c.Tools.Kubectl, "apply", "-f", "-")
	harness.Must(t, err)

	for range 2 {
		cert, key, err := certutil.GenerateSelfSignedCertKey(harness.ServiceName, nil, nil)
		harness.Must(t, err)
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "pvc-tether-system", Name: "pvc-tether-tls"},
			Data:       map[string][]byte{corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key},
		}
		harness.Must(t, client.IgnoreNotFound(c.Client.Delete(t.Context(), secret)))
		harness.Must(t, c.Client.Create(t.Context(), secret))
		harness.SetBundles(t, c, cert)
		harness.Must(t, c.AwaitServing(t.Context()))
		harness.Eventually(t, func() error { return harness.CheckTrust(t, c, cert) })
	}
	for _, access := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "secrets", Namespace: "pvc-tether-system", Name: "pvc-tether-ca"},
		{Verb: "patch", Group: admissionregistrationv1.GroupName, Resource: "mutatingwebhookconfigurations", Name: "pvc-tether"},
	} {
		harness.Must(t, c.AwaitAccess(t.Context(), fixture.User("pvc-tether-system", "pvc-tether"), access, false))
	}
}
