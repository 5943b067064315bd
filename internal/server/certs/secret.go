package certs

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
)

// loadAuthority returns the CA in the Secret, replacing one that is absent,
// corrupt or old. Replicas race under resourceVersion: the loser gets a
// conflict and then reads the winner's.
func (m *SelfManaged) loadAuthority(ctx context.Context) (*authority, error) {
	secret, err := m.readSecret(ctx)
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", install.CASecret, err)
	}
	ca, unusable := parseAuthority(secret.Data)
	if unusable == nil && dueForRenewal(ca.Leaf, m.now()) {
		unusable = errors.New("it is due for renewal")
	}
	if unusable == nil {
		return ca, nil
	}
	if len(secret.Data) == 0 {
		unusable = errors.New("there was none")
	}

	if ca, err = newAuthority(m.now(), m.CAValidity); err != nil {
		return nil, err
	}
	if secret.Data, err = ca.secretData(); err != nil {
		return nil, err
	}
	if _, err := m.Secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: install.Name}); err != nil {
		return nil, fmt.Errorf("store a new CA in Secret %s: %w", install.CASecret, err)
	}
	m.Log.Info("made a new CA", zap.NamedError("cause", unusable), zap.Time("notAfter", ca.Leaf.NotAfter))
	return ca, nil
}

// readSecret makes a missing Secret, empty, by server-side apply. Unlike a
// create, that request carries the name, so RBAC can allow just this one.
func (m *SelfManaged) readSecret(ctx context.Context) (*corev1.Secret, error) {
	secret, err := m.Secrets.Get(ctx, install.CASecret, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return secret, err
	}
	return m.Secrets.Apply(ctx, corev1apply.Secret(install.CASecret, m.Namespace), metav1.ApplyOptions{FieldManager: install.Name})
}
