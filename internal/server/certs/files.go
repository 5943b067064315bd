package certs

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// Files serves a certificate that someone else, such as cert-manager, keeps on disk.
type Files struct {
	*certwatcher.CertWatcher
	log *zap.Logger
}

// NewFiles reads tls.crt and tls.key from dir.
func NewFiles(dir string, log *zap.Logger) (*Files, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the certificate in --cert-dir: %w", err)
	}
	return &Files{CertWatcher: watcher, log: log}, nil
}

// Run reloads the files as they change, until ctx ends.
func (f *Files) Run(ctx context.Context) {
	if err := f.Start(ctx); err != nil && ctx.Err() == nil {
		f.log.Error("cannot watch the certificate files; a renewal will need a restart", zap.Error(err))
	}
}

// Ready fails once the certificate has expired.
func (f *Files) Ready() error { return usable(f, time.Now()) }
