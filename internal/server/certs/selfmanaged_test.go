package certs

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// pair is two replicas on one clock.
type pair struct {
	*testing.T
	client   *fake.Clientset
	clock    time.Time
	replicas []*SelfManaged
}

func newPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{T: t, clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), client: fake.NewClientset(&admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-tether"}, Webhooks: []admissionregistrationv1.MutatingWebhook{{Name: "a"}, {Name: "b"}},
	})}
	for range 2 {
		m := NewSelfManaged(Options{
			Secrets: p.client.CoreV1().Secrets("system"), Webhooks: p.client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
			Configuration: "pvc-tether", Namespace: "system", CAValidity: 3 * time.Minute, LeafValidity: 30 * time.Second, Log: zap.NewNop(),
		})
		m.now = func() time.Time { return p.clock }
		p.replicas = append(p.replicas, m)
	}
	return p
}

func (p *pair) config() *admissionregistrationv1.MutatingWebhookConfiguration {
	config, err := p.replicas[0].Webhooks.Get(p.Context(), "pvc-tether", metav1.GetOptions{})
	if err != nil {
		p.Fatal(err)
	}
	return config
}

// pass lets time go by, and fails if the live bundle ever distrusts a leaf that is being served.
func (p *pair) pass(d time.Duration) {
	for end := p.clock.Add(d); p.clock.Before(end); {
		for _, m := range p.replicas {
			p.clock = p.clock.Add(syncInterval / 2)
			if err := errors.Join(m.sync(p.Context()), m.Ready()); err != nil {
				p.Fatal(err)
			}
			for _, other := range p.replicas {
				if leaf := other.leaf.Load(); leaf != nil && !allTrust(p.config(), leaf.Leaf, p.clock) {
					p.Fatalf("at %s a served leaf is not trusted", p.clock)
				}
			}
		}
	}
}

func (p *pair) wantOnlyANewCA(old *x509.Certificate) {
	p.Helper()
	if cas := parseBundle(p.config().Webhooks[0].ClientConfig.CABundle); len(cas) != 1 || cas[0].Equal(old) {
		p.Errorf("want just a new CA in the bundle, got %d", len(cas))
	}
}

func TestCAGrowsOld_ItIsReplacedWithoutAGapAndThenDropped(t *testing.T) {
	p := newPair(t)
	p.pass(time.Minute)
	first := p.replicas[0].issuer
	p.pass(2 * time.Minute)
	p.wantOnlyANewCA(first)
}

func TestSecretIsDeleted_OldCAIsRevokedWithoutAGap(t *testing.T) {
	p := newPair(t)
	p.pass(10 * time.Second)
	first := p.replicas[0].issuer
	if err := p.replicas[0].Secrets.Delete(t.Context(), "pvc-tether-ca", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	p.pass(syncInterval)
	if !p.replicas[0].issuer.Equal(first) {
		t.Error("the new CA signed before API servers had time to see it")
	}
	p.pass(time.Minute)
	p.wantOnlyANewCA(first)
}

func TestNothingChanges_NothingIsWritten(t *testing.T) {
	p := newPair(t)
	p.pass(syncInterval)
	p.client.ClearActions()
	p.pass(time.Minute)
	for _, action := range p.client.Actions() {
		if action.GetVerb() != "get" {
			t.Errorf("%s %s", action.GetVerb(), action.GetResource().Resource)
		}
	}
}

func TestBundleCannotBeRepaired_ReplicaIsNotReady(t *testing.T) {
	p := newPair(t)
	p.pass(syncInterval)
	m, config := p.replicas[0], p.config()
	config.Webhooks[1].ClientConfig.CABundle = nil
	if _, err := m.Webhooks.Update(t.Context(), config, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	p.client.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("forbidden") })
	if m.sync(t.Context()) == nil || m.Ready() == nil {
		t.Error("the replica reports no trouble")
	}
}

func TestWebhookIsPointedAtAURL_LeafFollows(t *testing.T) {
	p := newPair(t)
	p.pass(syncInterval)
	config := p.config()
	config.Webhooks[0].ClientConfig.URL = new("https://127.0.0.1:9443/mutate/claims")
	config.Webhooks[1].ClientConfig.Service = &admissionregistrationv1.ServiceReference{Namespace: "system", Name: "pvc-tether"}
	if _, err := p.replicas[0].Webhooks.Update(t.Context(), config, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	p.pass(syncInterval)
	leaf := p.replicas[0].leaf.Load().Leaf
	if err := errors.Join(leaf.VerifyHostname("127.0.0.1"), leaf.VerifyHostname("pvc-tether.system.svc")); err != nil {
		t.Error(err)
	}
}
