package exporter

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/headroom/headroom/internal/tlsfiles"
)

// Credentials say how to reach the aggregator. The files are read at each connection. The zero value is no TLS and no token.
type Credentials struct {
	// TLS turns TLS on. CAFile, ServerName, CertFile and KeyFile each imply it.
	TLS bool
	// CAFile replaces the system's authorities. ServerName replaces the address's host as the name that the aggregator's
	// certificate must have.
	CAFile, ServerName string
	CertFile, KeyFile  string
	TokenFile          string
}

func (c Credentials) read() (config *tls.Config, token string, err error) {
	if strings.ContainsAny(c.ServerName, " /") {
		return nil, "", fmt.Errorf("the server name %.60q is not a host name, such as headroom.example", c.ServerName)
	}
	impliesTLS := cmp.Or(c.CAFile, c.ServerName, c.CertFile, c.KeyFile) != ""
	if c.TLS || impliesTLS {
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
