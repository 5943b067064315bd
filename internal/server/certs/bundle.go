package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
)

// bundle is the CAs that one webhook entry trusts.
type bundle []*x509.Certificate

// parseBundle reads a corrupt caBundle as an empty one, which gets it repaired.
func parseBundle(data []byte) bundle {
	certs, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return nil
	}
	return certs
}

// encode is canonical, so that replicas that want the same CAs write the same bytes.
func (b bundle) encode() []byte {
	b = slices.Clone(b)
	slices.SortFunc(b, func(x, y *x509.Certificate) int { return bytes.Compare(x.Raw, y.Raw) })
	var out []byte
	for _, cert := range slices.CompactFunc(b, (*x509.Certificate).Equal) {
		out = append(out, encode(cert)...)
	}
	return out
}

func (b bundle) trusts(leaf *x509.Certificate, now time.Time) bool {
	roots := x509.NewCertPool()
	for _, cert := range b {
		roots.AddCert(cert)
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now})
	return err == nil
}

func allTrust(config *admissionregistrationv1.MutatingWebhookConfiguration, leaf *x509.Certificate, now time.Time) bool {
	return len(config.Webhooks) > 0 && !slices.ContainsFunc(config.Webhooks, func(hook admissionregistrationv1.MutatingWebhook) bool {
		return !parseBundle(hook.ClientConfig.CABundle).trusts(leaf, now)
	})
}

// hosts are the names that the API server expects in our certificate: the Service's, or a URL's for a server outside the cluster.
func hosts(config *admissionregistrationv1.MutatingWebhookConfiguration) []string {
	var names []string
	for _, hook := range config.Webhooks {
		if service := hook.ClientConfig.Service; service != nil {
			names = append(names, service.Name+"."+service.Namespace+".svc")
		} else if target, err := url.Parse(ptr.Deref(hook.ClientConfig.URL, "")); err == nil && target.Host != "" {
			names = append(names, target.Hostname())
		}
	}
	return slices.Compact(names)
}

// writeBundles patches, since an update would drop fields newer than our client.
func (m *SelfManaged) writeBundles(ctx context.Context, config *admissionregistrationv1.MutatingWebhookConfiguration) error {
	type entry struct {
		Name         string            `json:"name"`
		ClientConfig map[string][]byte `json:"clientConfig"`
	}
	patch := struct {
		Metadata map[string]string `json:"metadata"`
		Webhooks []entry           `json:"webhooks"`
	}{Metadata: map[string]string{"resourceVersion": config.ResourceVersion}}
	for _, hook := range config.Webhooks {
		patch.Webhooks = append(patch.Webhooks, entry{hook.Name, map[string][]byte{"caBundle": hook.ClientConfig.CABundle}})
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode caBundle: %w", err)
	}
	if _, err := m.Webhooks.Patch(ctx, config.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: install.Name}); err != nil {
		return fmt.Errorf("publish the CA: %w", err)
	}
	m.Log.Info("updated caBundle")
	return nil
}
