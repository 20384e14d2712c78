package prepare

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	certificateKey = "tls.crt"
	privateKeyKey  = "tls.key"
	tenYears       = 3650 * 24 * time.Hour
)

func keyPairOf(data secretData) (tls.Certificate, error) {
	return tls.X509KeyPair(data[certificateKey], data[privateKeyKey])
}

func caTemplate() *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: "Headroom"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
}

// serverTemplate includes 127.0.0.1, for kubectl port-forward.
func serverTemplate(names []string) *x509.Certificate {
	return &x509.Certificate{
		DNSNames:    names,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		Subject:     pkix.Name{CommonName: "server"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}

func clientTemplate(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

// issue puts a new key and its certificate in data. If issuer is nil, the certificate is signed with its own key.
func issue(data secretData, template *x509.Certificate, issuer *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}

	// Another node's clock may be behind.
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(tenYears)
	template.BasicConstraintsValid = true
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return err
	}

	data[certificateKey] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	data[privateKeyKey], err = keyutil.MarshalPrivateKeyToPEM(key)
	return err
}

// issueIfMissing puts a key and a self-signed certificate in data, unless it has a key.
func issueIfMissing(data secretData, template *x509.Certificate) error {
	if len(data[privateKeyKey]) > 0 {
		return nil
	}
	return issue(data, template, nil)
}

// isIssuedFor reports whether data has a certificate that is valid for all of the names, under a CA.
func isIssuedFor(data secretData, names []string, ca *x509.Certificate) bool {
	pair, err := keyPairOf(data)
	if err != nil || !slices.Equal(pair.Leaf.DNSNames, names) {
		return false
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots})
	return err == nil
}
