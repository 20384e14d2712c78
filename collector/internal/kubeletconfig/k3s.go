package kubeletconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	k3sConfigFile = "/etc/rancher/k3s/config.yaml"
	k3sDataDir    = "/var/lib/rancher/k3s"
	// rancherDropIns is where k3s and RKE2 write the kubelet's drop-ins, below their data folder.
	rancherDropIns = "agent/etc/kubelet.conf.d"
)

// k3sArgs returns the arguments that k3s gives the kubelet inside its own process: its folder of drop-ins, and every
// kubelet-arg of its configuration and command line.
func k3sArgs(root fs.FS, args []string) ([]string, bool, error) {
	// k3s may rewrite its command line as one text.
	if len(args) == 1 {
		args = strings.Fields(args[0])
	}
	if len(args) < 2 || args[1] != "agent" && args[1] != "server" {
		return nil, false, nil
	}
	flags := Flags{values: parseArgs(args)}
	configured, err := readK3sConfig(root, BelowRoot(cmp.Or(flags.value("config"), k3sConfigFile)))
	if flags.values["disable-agent"] != nil {
		return nil, false, nil
	}
	dataDir := cmp.Or(flags.value("data-dir"), configured.last("data-dir"), k3sDataDir)
	kubeletArgs := []string{"--config-dir=" + path.Join(dataDir, rancherDropIns)}
	if name := cmp.Or(flags.value("node-name"), configured.last("node-name")); name != "" {
		kubeletArgs = append(kubeletArgs, "--hostname-override="+name)
	}
	for _, arg := range slices.Concat(configured["kubelet-arg"], flags.values["kubelet-arg"]) {
		arg = strings.TrimLeft(arg, "-")
		// k3s copies a configuration file or folder that it is given among its own drop-ins.
		if !strings.HasPrefix(arg, "config=") && !strings.HasPrefix(arg, "config-dir=") {
			kubeletArgs = append(kubeletArgs, "--"+arg)
		}
	}
	return kubeletArgs, true, err
}

// k3sConfig has the values of the few settings of k3s that bear on its kubelet.
type k3sConfig map[string][]string

func (c k3sConfig) last(name string) string { return Flags{values: c}.value(name) }

// readK3sConfig reads a file and its drop-ins. A later value replaces an earlier one, unless its key ends in a plus.
// No error quotes a file, since these hold the cluster's token.
func readK3sConfig(root fs.FS, file string) (k3sConfig, error) {
	files := []string{file}
	dropIns, _ := fs.ReadDir(root, file+".d") // The folder is optional.
	for _, entry := range dropIns {
		if extension := strings.ToLower(path.Ext(entry.Name())); extension == ".yaml" || extension == ".yml" {
			files = append(files, path.Join(file+".d", entry.Name()))
		}
	}
	config := k3sConfig{}
	for _, name := range files {
		data, err := fs.ReadFile(root, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return config, err
		}
		read, err := parseYAML(data)
		if err != nil {
			return config, fmt.Errorf("%s is not valid YAML", name)
		}
		for _, key := range []string{"data-dir", "node-name", "kubelet-arg"} {
			if value, isSet := read[key]; isSet {
				config[key] = textsOf(value)
			}
			config[key] = append(config[key], textsOf(read[key+"+"])...)
		}
	}
	return config, nil
}

// textsOf returns a list's items, or one value, as text.
func textsOf(value any) []string {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		var texts []string
		for _, item := range value {
			texts = append(texts, fmt.Sprint(item))
		}
		return texts
	}
	return []string{fmt.Sprint(value)}
}
