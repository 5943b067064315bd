package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// syncInterval bounds how long damage lasts. Two small reads need no watch, and no backoff after an outage.
	syncInterval = 2 * time.Second
	// raceInterval is the wait after losing a write to another replica.
	raceInterval = 100 * time.Millisecond
	syncTimeout  = 5 * time.Second
	// propagation is how long a new CA is published before it signs, so that every API server has seen it.
	propagation = 3 * time.Second
	// maxOverlap is how long a replaced CA stays trusted, so that every replica has moved on.
	maxOverlap = 10 * time.Minute
)

// Options configure SelfManaged.
type Options struct {
	Secrets  corev1client.SecretInterface
	Webhooks admissionclient.MutatingWebhookConfigurationInterface
	// Configuration names the one among Webhooks that is ours.
	Configuration string
	Namespace     string
	CAValidity    time.Duration
	LeafValidity  time.Duration
	Log           *zap.Logger
}

// SelfManaged keeps a CA in a Secret, publishes it in caBundle and signs this replica's leaf in memory.
type SelfManaged struct {
	Options
	now func() time.Time

	leaf    atomic.Pointer[tls.Certificate]
	trusted atomic.Bool

	// Only sync touches these.
	issuer      *x509.Certificate
	hosts       []string
	newest      *x509.Certificate
	publishedAt time.Time
}

// NewSelfManaged has no certificate until Run has made one.
func NewSelfManaged(opts Options) *SelfManaged {
	return &SelfManaged{Options: opts, now: time.Now}
}

// GetCertificate serves tls.Config.
func (m *SelfManaged) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if leaf := m.leaf.Load(); leaf != nil {
		return leaf, nil
	}
	return nil, errors.New("no serving certificate yet")
}

// Ready says why the API server would not accept our certificate, as far as we last saw.
func (m *SelfManaged) Ready() error {
	if err := usable(m, m.now()); err != nil {
		return err
	}
	if !m.trusted.Load() {
		return errors.New("the webhook configuration does not trust the serving certificate")
	}
	return nil
}

// Run repairs and renews until ctx ends.
func (m *SelfManaged) Run(ctx context.Context) {
	for {
		pause := syncInterval
		if err := m.sync(ctx); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			pause = raceInterval
		} else if apierrors.IsNotFound(err) {
			// A new install makes the Deployment first.
			m.Log.Warn("cannot maintain certificates; will retry", zap.Error(err))
		} else if err != nil && ctx.Err() == nil {
			m.Log.Error("cannot maintain certificates; will retry", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (m *SelfManaged) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()

	// The configuration is read first. Read second, it could hold a CA newer
	// than the one we got from the Secret, and we would remove it.
	config, err := m.Webhooks.Get(ctx, m.Configuration, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		m.trusted.Store(false)
	}
	if err != nil {
		return fmt.Errorf("read MutatingWebhookConfiguration %s: %w", m.Configuration, err)
	}
	ca, err := m.loadAuthority(ctx)
	if err == nil {
		err = m.publish(ctx, config, ca.Leaf)
	}
	if err == nil {
		err = m.renewLeaf(ca, hosts(config))
	}
	leaf := m.leaf.Load()
	m.trusted.Store(leaf != nil && allTrust(config, leaf.Leaf, m.now()))
	return err
}

// publish makes every entry trust ca, and updates config to what is then live.
func (m *SelfManaged) publish(ctx context.Context, config *admissionregistrationv1.MutatingWebhookConfiguration, ca *x509.Certificate) error {
	isNew := !ca.Equal(m.newest)
	overlapping := isNew || m.now().Sub(m.publishedAt) < min(maxOverlap, m.CAValidity/6)
	wanted, changed := config.DeepCopy(), false
	for i := range wanted.Webhooks {
		live := &wanted.Webhooks[i].ClientConfig.CABundle
		cas := bundle{ca}
		if m.issuer != nil {
			cas = append(cas, m.issuer)
		}
		if overlapping {
			cas = append(cas, parseBundle(*live)...)
		}
		if encoded := cas.encode(); !bytes.Equal(encoded, *live) {
			*live, changed = encoded, true
		}
	}
	if changed {
		if err := m.writeBundles(ctx, wanted); err != nil {
			return err
		}
		*config = *wanted
	}
	if isNew {
		m.newest, m.publishedAt = ca, m.now()
	}
	return nil
}

func (m *SelfManaged) renewLeaf(ca *authority, hosts []string) error {
	now := m.now()
	if current := m.leaf.Load(); current != nil && now.Before(current.Leaf.NotAfter) && slices.Equal(hosts, m.hosts) {
		sameCA := ca.Leaf.Equal(m.issuer)
		if sameCA && !dueForRenewal(current.Leaf, now) || !sameCA && now.Sub(m.publishedAt) < propagation {
			return nil
		}
	}
	leaf, err := ca.issue(hosts, now, m.LeafValidity)
	if err != nil {
		return err
	}
	m.issuer, m.hosts = ca.Leaf, hosts
	m.leaf.Store(leaf)
	m.Log.Info("signed a serving certificate", zap.Time("notAfter", leaf.Leaf.NotAfter))
	return nil
}
