package bench

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	certutil "k8s.io/client-go/util/cert"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

// Every side is reached through an ExternalName Service for localhost. The
// sandbox's proxy would add the same delay to each, and flatter the ratios.

func portOf(b *testing.B, address string) *int32 {
	b.Helper()
	_, port, _ := net.SplitHostPort(address)
	n, err := strconv.ParseInt(port, 10, 32)
	harness.Must(b, err)
	return new(int32(n))
}

// installDirect installs the shipped manifests, with one replica that the API server dials itself.
func installDirect(b *testing.B, c *sandbox.Cluster) {
	b.Helper()
	harness.Kubectl(b, c, "apply", "-k", "deploy")
	harness.Kubectl(b, c, "scale", "-n", "pvc-tether-system", "deployment/pvc-tether", "--replicas=1")
	harness.Must(b, c.AwaitRollout(b.Context()))
	harness.Kubectl(b, c, "delete", "-n", "pvc-tether-system", "service/pvc-tether")
	harness.Kubectl(b, c, "create", "-n", "pvc-tether-system", "service", "externalname", "pvc-tether", "--external-name=localhost")
	port := portOf(b, c.Node.Replicas()[0].Address(intstr.FromString("webhook")))
	harness.EditWebhooks(b, c, func(hook *admissionregistrationv1.MutatingWebhook) { hook.ClientConfig.Service.Port = port })
	harness.Must(b, c.AwaitServing(b.Context()))
}

// shippedConditions are the matchConditions of each of pvc-tether's two entries for claims.
func shippedConditions(b *testing.B, c *sandbox.Cluster) [][]admissionregistrationv1.MatchCondition {
	b.Helper()
	shipped, err := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(b.Context(), "pvc-tether", metav1.GetOptions{})
	harness.Must(b, err)
	return [][]admissionregistrationv1.MatchCondition{shipped.Webhooks[0].MatchConditions, shipped.Webhooks[1].MatchConditions}
}

// installRivals runs benchhook, and sends it the claims of the sides that have a rivalPath.
func installRivals(b *testing.B, c *sandbox.Cluster, sides []*side) {
	b.Helper()
	cert, key, err := certutil.GenerateSelfSignedCertKey("benchhook.default.svc", nil, nil)
	harness.Must(b, err)
	certFile := filepath.Join(c.Dir, "benchhook.pem")
	harness.Must(b, os.WriteFile(certFile, slices.Concat(cert, key), 0o600))
	address, err := proc.FreeAddress()
	harness.Must(b, err)
	hook, err := proc.Start(filepath.Join(c.Dir, "benchhook.log"), []string{"KUBECONFIG=" + c.Kubeconfig},
		filepath.Join(os.Getenv("TETHER_BIN"), "benchhook"), "-address="+address, "-cert="+certFile)
	harness.Must(b, err)
	b.Cleanup(hook.Kill)

	harness.Kubectl(b, c, "create", "service", "externalname", "benchhook", "--external-name=localhost")
	config := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: fixture.Meta("benchhook")}
	for _, s := range sides {
		if s.rivalPath == "" {
			continue
		}
		entry := fixture.Webhook(s.Name, "persistentvolumeclaims", admissionregistrationv1.WebhookClientConfig{
			CABundle: cert,
			Service:  &admissionregistrationv1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: "benchhook", Path: &s.rivalPath, Port: portOf(b, address)},
		})
		if !s.conditions {
			config.Webhooks = append(config.Webhooks, entry)
			continue
		}
		for _, conditions := range shippedConditions(b, c) {
			entry.Name, entry.MatchConditions = conditions[0].Name+".test.internal", conditions
			config.Webhooks = append(config.Webhooks, entry)
		}
	}
	harness.Must(b, c.Client.Create(b.Context(), config))
}
