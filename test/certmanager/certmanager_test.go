// Package certmanager runs the cert-manager variant against cert-manager's own controllers, from the directory $CERT_MANAGER.
package certmanager

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func TestCertManagerIssuesAndRenews_AdmissionGoesOn(t *testing.T) {
	dir := os.Getenv("CERT_MANAGER")
	if dir == "" {
		t.Fatal(`$CERT_MANAGER is not set; "make test-cert-manager" builds it`)
	}
	for name, row := range map[string]struct{ overlay, namespace, name string }{
		"as shipped":        {"", "pvc-tether-system", "pvc-tether"},
		"moved and renamed": {"namespace: storage-tools\nnamePrefix: ops-\n", "storage-tools", "ops-pvc-tether"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, sandbox.Options{NoArgoController: true})
			harness.Must(t, c.InstallCRDs(filepath.Join(dir, "crds")))
			_, err := c.Spawn([]string{"KUBECONFIG=" + c.Kubeconfig}, filepath.Join(dir, "cert-manager"))
			harness.Must(t, err)
			harness.Kubectl(t, c, "apply", "-k", harness.Overlay(t, c, "deploy/certs/cert-manager", row.overlay))
			harness.Must(t, c.AwaitServing(t.Context()))
			tn := harness.NewTenant(t, c, "enforce")
			tn.WantTethering()
			harness.Kubectl(t, c, "tether", "doctor")
			harness.Must(t, c.AwaitAccess(t.Context(), fixture.User(row.namespace, row.name), authorizationv1.ResourceAttributes{
				Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations", Name: row.name,
			}, false))

			var secret corev1.Secret
			harness.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: row.namespace, Name: "pvc-tether-tls"}, &secret))
			first, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
			harness.Must(t, err)
			trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: row.name + "." + row.namespace + ".svc"}
			trust.RootCAs.AppendCertsFromPEM(secret.Data["ca.crt"])

			// Renew it as cmctl does. The old CA must vouch for the new one, and no claim be missed meanwhile.
			harness.Kubectl(t, c, "patch", "certificate", "-n", row.namespace, row.name, "--subresource=status", "--type=json", "-p",
				`[{"op":"add","path":"/status/conditions/-","value":{"type":"Issuing","status":"True","reason":"ManuallyTriggered"}}]`)
			for _, replica := range c.Node.Replicas() {
				harness.Eventually(t, func() error {
					harness.Must(t, c.Canary(t.Context()))
					conn, err := tls.Dial("tcp", replica.Address(intstr.FromString("webhook")), trust)
					harness.Must(t, err)
					defer conn.Close()
					if bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, first.Leaf.Raw) {
						return errors.New("it still serves the first certificate")
					}
					return nil
				})
			}
			tn.WantTethering()
		})
	}
}
