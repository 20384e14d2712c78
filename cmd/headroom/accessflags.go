package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/client"
	"github.com/headroom/headroom/internal/tlsfiles"
)

func registerAccess(flags *pflag.FlagSet, c *aggregator.AccessConfig) {
	flags.StringVar(&c.TLSCertFile, "tls-cert-file", "", "serve TLS on the HTTP and gRPC addresses, with the certificate in this `file`")
	flags.StringVar(&c.TLSKeyFile, "tls-key-file", "", "`file` with the private key of --tls-cert-file")
	flags.StringVar(&c.TLSClientCAFile, "tls-client-ca-file", "", "accept client certificates that are signed by a CA in this `file`")
	flags.StringVar(&c.TLSSchedulerCertFile, "tls-scheduler-cert-file", "",
		"accept the client certificate in this `file`, and give it the role scheduler")
	flags.StringArrayVar(&c.TokenFiles, "token-file", nil, "accept the bearer tokens that this YAML `file` lists; repeatable")
	flags.StringSliceVar(&c.ServiceAccounts, "service-account", nil,
		"accept a service account's tokens and give them a role, as `ROLE=NAMESPACE/NAME`; repeatable")
	flags.BoolVar(&c.Insecure, "insecure", false, "allow listening on addresses other than loopback with no authentication")
	flags.IntVar(&c.MaxHolds, "max-holds", 1000, "largest `number` of active holds that one caller may have")
	flags.IntVar(&c.MaxHeldPods, "max-held-pods", 10_000, "largest `number` of pods that one caller's active holds may reserve resources for")
}

// serverFlags give the address of the server and the credentials to use there.
type serverFlags struct {
	address   string
	token     string
	tokenFile string
	caFile    string
	certFile  string
	keyFile   string
}

func (f *serverFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "server", defaultHTTPAddress, "REST `address` or URL of the aggregator to ask")
	flags.StringVar(&f.token, "token", "", "bearer `token` to send to the aggregator; HEADROOM_TOKEN keeps the token out of the process list")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with the bearer token to send to the aggregator")
	flags.StringVar(&f.caFile, "ca-file", "", "verify the aggregator's certificate with the CAs in this `file`, in place of the system's CAs")
	flags.StringVar(&f.certFile, "cert-file", "", "authenticate to the aggregator with the client certificate in this `file`")
	flags.StringVar(&f.keyFile, "key-file", "", "`file` with the private key of --cert-file")
}

func (f *serverFlags) client() (*client.Client, error) {
	token, err := f.readToken()
	if err != nil {
		return nil, err
	}
	credentials := client.Credentials{Token: token}
	hasTLSFiles := f.caFile != "" || f.certFile != "" || f.keyFile != ""
	if hasTLSFiles {
		credentials.TLS, err = tlsfiles.Client(f.caFile, f.certFile, f.keyFile)
		if err != nil {
			return nil, err
		}
	}
	server, err := client.New(f.address, credentials)
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	return server, nil
}

// readToken returns the value of --token, or else the content of --token-file. Without either flag, the token is empty.
func (f *serverFlags) readToken() (string, error) {
	if f.token != "" {
		if !tlsfiles.IsToken(f.token) {
			return "", errors.New("--token: a token is printable ASCII, without spaces")
		}
		return f.token, nil
	}
	if f.tokenFile == "" {
		return "", nil
	}
	token, err := tlsfiles.Token(f.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	return token, nil
}
