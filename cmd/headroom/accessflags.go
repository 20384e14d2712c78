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
	flags.StringVar(&c.TLSCertFile, "tls-cert-file", "", "serve TLS on both addresses, with the certificate in this `file`")
	flags.StringVar(&c.TLSKeyFile, "tls-key-file", "", "`file` with that certificate's key")
	flags.StringVar(&c.TLSClientCAFile, "tls-client-ca-file", "", "let in the client certificates of the CAs in this `file`")
	flags.StringVar(&c.TLSSchedulerCertFile, "tls-scheduler-cert-file", "", "let in the one client certificate in this `file`, with the role scheduler")
	flags.StringArrayVar(&c.TokenFiles, "token-file", nil, "let in the tokens that this YAML `file` lists; repeatable")
	flags.StringSliceVar(&c.ServiceAccounts, "service-account", nil, "let in a service account, as `ROLE=NAMESPACE/NAME`; repeatable")
	flags.BoolVar(&c.Insecure, "insecure", false, "listen beyond loopback although no one needs credentials")
	flags.IntVar(&c.MaxHolds, "max-holds", 1000, "`number` of active holds that one caller may have")
	flags.IntVar(&c.MaxHeldPods, "max-held-pods", 10_000, "`number` of pods that those may be for")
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
	flags.StringVar(&f.token, "token", "", "`token` to sign in with; HEADROOM_TOKEN keeps it out of the process list")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` that holds the token")
	flags.StringVar(&f.caFile, "ca-file", "", "trust the CAs in this `file`, in place of the system's")
	flags.StringVar(&f.certFile, "cert-file", "", "sign in with the certificate in this `file`")
	flags.StringVar(&f.keyFile, "key-file", "", "`file` with that certificate's key")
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
