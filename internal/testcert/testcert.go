// Package testcert issues certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Pair is a certificate for loopback, and its key.
type Pair struct {
	CertFile, KeyFile string
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
}

// Issue makes an authority when by is nil.
func Issue(t testing.TB, by *Pair, name string, organizations ...string) *Pair {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	dir := t.TempDir()
	p := &Pair{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), &x509.Certificate{
		Subject:               pkix.Name{CommonName: name, Organization: organizations},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  by == nil,
		BasicConstraintsValid: true,
	}, key}
	if by == nil {
		by = p
	}
	signed, err := x509.CreateCertificate(rand.Reader, p.certificate, by.certificate, &key.PublicKey, by.key)
	must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	must(os.WriteFile(p.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	must(os.WriteFile(p.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return p
}
