package access

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"

	"github.com/headroom/headroom/internal/reload"
)

// followSchedulerCertificate reads the one certificate that stands for kube-scheduler, and follows its file.
// The file gives the certificate its role, because Helm cannot put an organization into a certificate.
func followSchedulerCertificate(path string, log *slog.Logger) (*reload.Files[*x509.Certificate], error) {
	parse := func(contents [][]byte) (*x509.Certificate, error) {
		certificate, err := parseSchedulerCertificate(contents[0])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return certificate, nil
	}
	failed := func(err error) {
		log.Error("keeping the scheduler's earlier certificate", "error", err)
	}
	return reload.Open(parse, failed, path)
}

func parseSchedulerCertificate(content []byte) (*x509.Certificate, error) {
	block, rest := pem.Decode(content)
	second, _ := pem.Decode(rest)
	if block == nil || block.Type != "CERTIFICATE" || second != nil {
		return nil, errors.New("the file must hold the scheduler's certificate in PEM, and nothing else")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	// The listeners trust this certificate. If it could sign others, its key could give out every role.
	if certificate.IsCA || !certificate.BasicConstraintsValid {
		return nil, errors.New("the scheduler's certificate must not be an authority; make it with basicConstraints=CA:FALSE")
	}
	return certificate, nil
}
