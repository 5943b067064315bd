// Package certs provides the webhook's serving certificate.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
)

// backdate lets an API server whose clock is behind ours accept a new certificate.
const backdate = 5 * time.Minute

// authority is a CA and its key.
type authority struct{ tls.Certificate }

func newAuthority(now time.Time, validity time.Duration) (*authority, error) {
	pair, err := sign(nil, &x509.Certificate{
		// A subject of its own keeps two CAs apart while they overlap.
		Subject:   pkix.Name{CommonName: install.Name + "-ca", SerialNumber: rand.Text()},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(validity),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	})
	if err != nil {
		return nil, err
	}
	return &authority{*pair}, nil
}

// parseAuthority reads the data of the CA Secret.
func parseAuthority(data map[string][]byte) (*authority, error) {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not a CA")
	}
	return &authority{pair}, nil
}

func (a *authority) secretData() (map[string][]byte, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(a.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("encode the CA's key: %w", err)
	}
	return map[string][]byte{corev1.TLSCertKey: encode(a.Leaf), corev1.TLSPrivateKeyKey: key}, nil
}

func (a *authority) issue(hosts []string, now time.Time, validity time.Duration) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: install.Name},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(min(validity, a.Leaf.NotAfter.Sub(now))),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(a, template)
}

// sign makes a key and a certificate for it, self-signed if issuer is nil.
func sign(issuer *authority, template *x509.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	if issuer == nil {
		issuer = &authority{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	cert, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}, err
}

// dueForRenewal is true in the last third of a certificate's life.
func dueForRenewal(cert *x509.Certificate, now time.Time) bool {
	life := cert.NotAfter.Sub(cert.NotBefore) - backdate
	return now.After(cert.NotAfter.Add(-life / 3))
}

func encode(cert *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
}
