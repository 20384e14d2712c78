package collector

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/headroom/headroom/collector/internal/gather"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/live"
	"github.com/headroom/headroom/collector/internal/tree"
)

const sourceTimeout = 5 * time.Second

// OpenHost returns a collector of the host that it runs on.
func OpenHost(opts Options) (*Collector, error) {
	root, err := filepath.Abs(cmp.Or(opts.Root, "/"))
	if err != nil {
		return nil, err
	}
	host := tree.Host(root)
	if _, err := fs.Stat(host, "sys/devices/system/cpu"); err != nil {
		return nil, badInput("%s is not the root of a Linux host: %w", root, err)
	}
	services := &live.Services{Host: host, OnlyConfigz: opts.OnlyConfigz}
	credentials := live.Credentials{TokenFile: opts.TokenFile, CAFile: opts.CAFile}
	services.APIServer, err = live.NewEndpoint(opts.APIServerURL, credentials)
	if err != nil {
		return nil, badInput("the API server's URL: %w", err)
	}
	credentials.SkipVerify = opts.InsecureKubeletTLS
	services.Kubelet, err = live.NewEndpoint(opts.KubeletURL, credentials)
	if err != nil {
		return nil, badInput("the kubelet's URL: %w", err)
	}
	setup := gather.Setup{
		Root:        host,
		Services:    services,
		NodeName:    opts.NodeName,
		DefaultName: hostname(host),
		Timeout:     sourceTimeout,
	}
	if opts.KubeletDir != "" {
		setup.KubeletDir = kubeletconfig.BelowRoot(opts.KubeletDir)
		if info, err := fs.Stat(host, setup.KubeletDir); err == nil && !info.IsDir() {
			return nil, badInput("the kubelet's folder %s is not a folder", opts.KubeletDir)
		}
	}
	setup.Declared, err = declaredSource(opts, nil)
	if err != nil {
		return nil, err
	}
	deviceSources, err := newDeviceSources(host, opts.DCGMURL)
	if err != nil {
		return nil, err
	}
	openFiles := host.OpenFiles()
	return &Collector{
		labels:        maps.Clone(opts.Labels),
		resourcesFile: opts.ResourcesFile,
		host:          host,
		meter:         &meter{read: openFiles.Read, openFiles: openFiles, pageBytes: int64(os.Getpagesize())},
		deviceSources: deviceSources,
		gatherer:      &gather.Gatherer{Setup: setup},
		lastSuccess:   map[string]time.Time{},
		release: func() error {
			services.Close()
			return nil
		},
	}, nil
}

// hostname returns the host's name in lower case, which is the kubelet's default for the node's name.
func hostname(host tree.Host) string {
	name, _ := os.Hostname()
	if host != "/" { // In a container, os.Hostname gives the container's name.
		data, _ := fs.ReadFile(host, "etc/hostname")
		first, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
		name = cmp.Or(first, name)
	}
	return strings.ToLower(strings.ToValidUTF8(cmp.Or(name, "localhost"), "?"))
}
