package harness

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// ServiceName is what the API server expects in the serving certificate.
const ServiceName = "pvc-tether.pvc-tether-system.svc"

// StoredCA is the certificate in the CA Secret, or nil.
func StoredCA(tb testing.TB, c *sandbox.Cluster) []byte {
	tb.Helper()
	var secret corev1.Secret
	Must(tb, client.IgnoreNotFound(c.Client.Get(tb.Context(), client.ObjectKey{Namespace: "pvc-tether-system", Name: "pvc-tether-ca"}, &secret)))
	return secret.Data[corev1.TLSCertKey]
}

// EditWebhooks changes every entry of our webhook configuration.
func EditWebhooks(tb testing.TB, c *sandbox.Cluster, edit func(*admissionregistrationv1.MutatingWebhook)) {
	tb.Helper()
	config := &admissionregistrationv1.MutatingWebhookConfiguration{}
	Must(tb, c.Client.Get(tb.Context(), client.ObjectKey{Name: "pvc-tether"}, config))
	patch := client.StrategicMergeFrom(config.DeepCopy())
	for i := range config.Webhooks {
		edit(&config.Webhooks[i])
	}
	Must(tb, c.Client.Patch(tb.Context(), config, patch))
}

// SetBundles overwrites every caBundle.
func SetBundles(tb testing.TB, c *sandbox.Cluster, bundle []byte) {
	tb.Helper()
	EditWebhooks(tb, c, func(hook *admissionregistrationv1.MutatingWebhook) { hook.ClientConfig.CABundle = bundle })
}

// Dial connects to a replica's webhook port, trusting only ca.
func Dial(replica *node.Replica, ca []byte) (*tls.Conn, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return tls.Dial("tcp", replica.Address(intstr.FromString("webhook")), &tls.Config{RootCAs: roots, ServerName: ServiceName})
}

// CheckTrust fails unless ca signs every replica's certificate, is in every caBundle, and a canary passes.
func CheckTrust(tb testing.TB, c *sandbox.Cluster, ca []byte) error {
	tb.Helper()
	for _, replica := range c.Node.Replicas() {
		conn, err := Dial(replica, ca)
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	config := &admissionregistrationv1.MutatingWebhookConfiguration{}
	if err := c.Client.Get(tb.Context(), client.ObjectKey{Name: "pvc-tether"}, config); err != nil {
		return err
	}
	for _, hook := range config.Webhooks {
		if !bytes.Contains(hook.ClientConfig.CABundle, ca) {
			return fmt.Errorf("%s does not trust the CA", hook.Name)
		}
	}
	return c.Canary(tb.Context())
}
