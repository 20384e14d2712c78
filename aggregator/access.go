package aggregator

import (
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/api"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/internal/tlsfiles"
)

// AccessConfig says who may call. The zero value lets in everyone, and allows only addresses on loopback.
type AccessConfig struct {
	// TLSCertFile and TLSKeyFile turn TLS on for both listeners. All of the files are followed as they change.
	TLSCertFile, TLSKeyFile string
	// TLSClientCAFile lets in certificates with an organization headroom:ROLE, under their common names.
	TLSClientCAFile string
	// TLSSchedulerCertFile lets in the one certificate that it holds, with the name and the role "scheduler".
	TLSSchedulerCertFile string
	TokenFiles           []string
	// ServiceAccounts are ROLE=NAMESPACE/NAME. They need a cluster.
	ServiceAccounts []string
	// Insecure allows any address although everyone is let in.
	Insecure bool
	// MaxHolds and MaxHeldPods bound one caller's active holds. They are 1,000 and 10,000 when zero.
	MaxHolds, MaxHeldPods int
}

func (c AccessConfig) checked(client *kube.Cluster, log *slog.Logger) (config api.Config, err error) {
	config.Insecure = c.Insecure
	if c.MaxHolds < 0 || c.MaxHeldPods < 0 {
		return config, errors.New("the limits on a caller's holds cannot be negative")
	}
	var trustedFiles []string
	for _, file := range []string{c.TLSClientCAFile, c.TLSSchedulerCertFile} {
		if file != "" {
			trustedFiles = append(trustedFiles, file)
		}
	}
	if c.TLSCertFile != "" || c.TLSKeyFile != "" || len(trustedFiles) > 0 {
		config.TLS, err = tlsfiles.Server(c.TLSCertFile, c.TLSKeyFile, trustedFiles, log)
		if err != nil {
			return config, fmt.Errorf("TLS: %w", err)
		}
	}
	methods := access.Config{
		TokenFiles:               c.TokenFiles,
		Certificates:             len(trustedFiles) > 0,
		SchedulerCertificateFile: c.TLSSchedulerCertFile,
		ServiceAccounts:          c.ServiceAccounts,
	}
	if client != nil {
		methods.Reviewer = client
	}
	config.Guard, err = access.New(methods, log)
	return config, err
}

// checkExposure refuses an address that other hosts could call without credentials, unless Insecure is set.
func checkExposure(protocol string, address *net.TCPAddr, config api.Config, log *slog.Logger) error {
	switch {
	case address.IP.IsLoopback():
	case config.Guard.Open && !config.Insecure:
		return fmt.Errorf("%s address: %s can be reached from other hosts, and nothing says who may call; "+
			"give --token-file, --tls-client-ca-file or --service-account, or pass --insecure", protocol, address)
	case config.Guard.Open:
		log.Warn("anyone who can reach this address may do everything", "address", address.String())
	case config.TLS == nil:
		log.Warn("tokens reach this address in the clear, unless something else adds TLS", "address", address.String())
	}
	return nil
}
