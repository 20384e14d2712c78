package exporter

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/headroom/headroom/internal/tlsfiles"
)

// Credentials say how to reach the aggregator. The files are read at each connection. The zero value is no TLS and no token.
type Credentials struct {
	// TLS is implied by each of the next four.
	TLS bool
	// CAFile replaces the system's authorities, and ServerName the address's host in checking the aggregator's certificate.
	CAFile, ServerName string
	CertFile, KeyFile  string
	TokenFile          string
}

func (c Credentials) read() (config *tls.Config, token string, err error) {
	if strings.ContainsAny(c.ServerName, " /") {
		return nil, "", fmt.Errorf("the server name %.60q is not a host name, such as headroom.example", c.ServerName)
	}
	if c.TLS || c.CAFile+c.ServerName+c.CertFile+c.KeyFile != "" {
		config, err = tlsfiles.Client(c.CAFile, c.CertFile, c.KeyFile)
		if err != nil {
			return nil, "", err
		}
		config.ServerName = c.ServerName
	}
	if c.TokenFile != "" {
		token, err = tlsfiles.Token(c.TokenFile)
	}
	return config, token, err
}
