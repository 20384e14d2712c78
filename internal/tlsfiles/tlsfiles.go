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

func certPool(files []string, contents [][]byte) (*x509.CertPool, error) {
	certificates := x509.NewCertPool()
	for i, file := range files {
		if !certificates.AppendCertsFromPEM(contents[i]) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", file)
		}
	}
	return certificates, nil
}

var errIncompletePair = errors.New("a certificate and its key are needed together")

// Server returns a TLS config that reads its files again when they change. With trustedFiles, a client may show a
// certificate, which must be in one of those files or be issued by an authority in them.
func Server(certFile, keyFile string, trustedFiles []string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" || keyFile == "" {
		return nil, errIncompletePair
	}
	paths := append([]string{certFile, keyFile}, trustedFiles...)
	parse := func(contents [][]byte) (*tls.Config, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
		}
		config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
		if len(trustedFiles) == 0 {
			return config, nil
		}
		// A resumed session would go on working after the authority of its client had been removed.
		config.SessionTicketsDisabled = true
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs, err = certPool(trustedFiles, contents[2:])
		return config, err
	}
	logFailure := func(err error) { log.Error("keeping the earlier certificates", "error", err) }
	files, err := reload.Open(parse, logFailure, paths...)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return files.Get(), nil }}, nil
}

// Client returns a TLS config from files that it reads once. Without caFile, the config trusts the system's
// authorities.
func Client(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		content, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs, err = certPool([]string{caFile}, [][]byte{content})
		if err != nil {
			return nil, err
		}
	}
	switch {
	case certFile == "" && keyFile == "":
		return config, nil
	case certFile == "" || keyFile == "":
		return nil, errIncompletePair
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// Token reads a file that holds one bearer token and nothing else.
func Token(file string) (string, error) {
	content, err := os.ReadFile(file)
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if err == nil && !IsToken(token) {
		err = fmt.Errorf("%s must hold one token, of printable ASCII without spaces", file)
	}
	return token, err
}

// IsToken reports whether an HTTP header could carry the text as a bearer token.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII })
}
