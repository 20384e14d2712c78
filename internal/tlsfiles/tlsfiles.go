// Package tlsfiles sets up TLS from files in PEM.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"unicode"

	"github.com/headroom/headroom/internal/reload"
)

func pool(files []string, contents [][]byte) (*x509.CertPool, error) {
	certificates := x509.NewCertPool()
	for i, file := range files {
		if !certificates.AppendCertsFromPEM(contents[i]) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", file)
		}
	}
	return certificates, nil
}

var errHalfPair = errors.New("a certificate and its key are needed together")

// Server follows its files. With trustedFiles, a client may show a certificate,
// which must be in one of those files or be issued by an authority in them.
func Server(certFile, keyFile string, trustedFiles []string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" || keyFile == "" {
		return nil, errHalfPair
	}
	paths := append([]string{certFile, keyFile}, trustedFiles...)
	files, err := reload.Open(func(contents [][]byte) (*tls.Config, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
		}
		// A resumed session would outlive the authority that vouched for its client.
		config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: len(trustedFiles) > 0}
		if len(trustedFiles) > 0 {
			config.ClientAuth = tls.VerifyClientCertIfGiven
			config.ClientCAs, err = pool(trustedFiles, contents[2:])
		}
		return config, err
	}, func(err error) { log.Error("keeping the earlier certificates", "error", err) }, paths...)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return files.Get(), nil }}, nil
}

// Client reads its files once. Without caFile it trusts what the system does.
func Client(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		content, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs, err = pool([]string{caFile}, [][]byte{content})
		if err != nil {
			return nil, err
		}
	}
	switch {
	case certFile == "" && keyFile == "":
		return config, nil
	case certFile == "" || keyFile == "":
		return nil, errHalfPair
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// Token reads a file that holds one, and nothing else.
func Token(file string) (string, error) {
	content, err := os.ReadFile(file)
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if err == nil && !IsToken(token) {
		err = fmt.Errorf("%s must hold one token, of printable ASCII without spaces", file)
	}
	return token, err
}

// IsToken reports whether a header could carry the text as one.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII })
}
