package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"
)

// Source provides a serving certificate for as long as Run runs.
type Source interface {
	Run(context.Context)
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Ready says why the certificate would not be accepted.
	Ready() error
}

// Expiry is when the source's certificate ends, or zero if it has none.
func Expiry(s Source) time.Time {
	cert, err := s.GetCertificate(nil)
	if err != nil || cert.Leaf == nil {
		return time.Time{}
	}
	return cert.Leaf.NotAfter
}

func usable(s Source, now time.Time) error {
	if _, err := s.GetCertificate(nil); err != nil {
		return err
	}
	if expiry := Expiry(s); now.After(expiry) {
		return fmt.Errorf("the serving certificate expired at %s", expiry.Format(time.RFC3339))
	}
	return nil
}
