package main

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headroom/headroom/cmd/internal/cli"
	"github.com/headroom/headroom/collector"
)

// nodeFlags adds the flags that say what to read. Once they are parsed, the
// returned function opens this host or the capture.
func nodeFlags(cmd *cobra.Command) func() (*collector.Collector, error) {
	var opts collector.Options
	flags := cmd.Flags()
	from := flags.StringArray("from", nil,
		"read the capture at this `path`, a folder or tar(.gz), in place of this host; - is standard input")
	flags.StringVar(&opts.NodeName, "node-name", "",
		"the node's `name`, which must be its name in Kubernetes (default: found on the host or in the capture)")
	labels := flags.StringSlice("label", nil, "give the node this label, as `key=value`; repeat it or separate with commas")
	flags.StringArrayVar(&opts.Resources, "resources", nil,
		"declare `resources` that the exporter cannot discover, such as 'bandwidth:2.5;fpga:{a,b};ports:[100-200]'; repeatable")
	flags.StringVar(&opts.ResourcesFile, "resources-file", "",
		"declare the resources in this `file`, which is read again when it changes")

	live := pflag.NewFlagSet("live", pflag.ContinueOnError)
	live.StringVar(&opts.Root, "root", "", "`folder` where the host's files are, such as /host in a container (default /)")
	live.StringVar(&opts.KubeletDir, "kubelet-dir", "",
		"the kubelet's root `folder`, as a path on the host (default: from the kubelet's flags, or else the usual folder that has the kubelet's files)")
	live.StringVar(&opts.KubeletURL, "kubelet-url", "", "read /configz and /pods from the kubelet at this `URL`")
	live.BoolVar(&opts.OnlyConfigz, "kubelet-configz-only", false,
		"with --kubelet-url, read only /configz, which needs fewer RBAC permissions than /pods")
	live.StringVar(&opts.DCGMURL, "dcgm-url", "", "read how busy the GPUs are from this node's dcgm-exporter at this `URL`")
	live.StringVar(&opts.APIServerURL, "kube-api-url", "", "read this node's Node object from the API server at this `URL`")
	live.StringVar(&opts.TokenFile, "kube-token-file", "", "`file` with a bearer token for the kubelet and the API server")
	live.StringVar(&opts.CAFile, "kube-ca-file", "", "`file` with the CAs that signed the certificates of the kubelet and the API server")
	live.BoolVar(&opts.InsecureKubeletTLS, "kubelet-insecure-tls", false, "do not verify the kubelet's certificate")
	flags.AddFlagSet(live)

	return func() (_ *collector.Collector, err error) {
		if err := checkNodeName(opts.NodeName); err != nil {
			return nil, cli.BadInput(err)
		}
		opts.Labels, err = parseLabels(*labels)
		if err != nil {
			return nil, cli.BadInput(err)
		}
		if len(*from) == 0 {
			hasURL := opts.KubeletURL != "" || opts.APIServerURL != ""
			hasCredentials := opts.TokenFile != "" || opts.CAFile != ""
			if hasCredentials && !hasURL {
				return nil, cli.BadInput(errors.New("--kube-token-file and --kube-ca-file need --kubelet-url or --kube-api-url"))
			}
			return collector.OpenHost(opts)
		}
		if err := checkFrom(*from, live); err != nil {
			return nil, cli.BadInput(err)
		}
		if path := (*from)[0]; path != "-" {
			return collector.OpenCapture(path, opts)
		}
		return collector.ReadCapture(cmd.InOrStdin(), "stdin", opts)
	}
}

// checkNodeName refuses at the start what the aggregator would refuse at each push.
func checkNodeName(name string) error {
	const maxBytes = 253
	hasBadCharacter := strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl)
	if len(name) > maxBytes || !utf8.ValidString(name) || hasBadCharacter {
		return fmt.Errorf("--node-name: %.60q must be at most %d bytes of UTF-8, without slashes or control characters", name, maxBytes)
	}
	return nil
}

func checkFrom(paths []string, live *pflag.FlagSet) (err error) {
	if len(paths) > 1 {
		return errors.New("--from: an exporter reports one node; start one for each capture")
	}
	if paths[0] == "" {
		return errors.New("--from: the path is empty")
	}
	live.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.String() != flag.DefValue {
			err = fmt.Errorf("--%s is for a live host and does not go with --from", flag.Name)
		}
	})
	return err
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" || !utf8.ValidString(pair) {
			return nil, fmt.Errorf("--label: %q is not key=value", pair)
		}
		if earlier, repeated := labels[key]; repeated && earlier != value {
			return nil, fmt.Errorf("--label: %q is both %q and %q", key, earlier, value)
		}
		labels[key] = value
	}
	return labels, nil
}
