package kubeletconfig

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
)

// File is the usual name of the configuration in the kubelet's folder.
const File = "config.yaml"

// fields is a configuration file, or one of the maps in it.
type fields = map[string]any

// Read puts together what a kubelet with these flags and this folder reads:
// its file, then its drop-ins, then the flags themselves.
func Read(root fs.FS, kubeletDir string, flags Flags) (*Config, error) {
	found, err := findLayout(root, kubeletDir, flags)
	if err != nil {
		return nil, err
	}
	file := found.file
	hasFile := file != ""
	files, err := findDropIns(root, found.dropIns)
	if err != nil {
		return nil, err
	}

	merged := fields{}
	if hasFile {
		merged, err = readFile(root, file)
		if err != nil {
			return nil, err
		}
	}
	addDefaultEviction(merged)
	for _, name := range files {
		dropIn, err := readFile(root, name)
		if err != nil {
			return nil, err
		}
		patch(merged, dropIn)
	}
	if hasFile {
		files = append([]string{file}, files...)
	}
	config := &Config{Source: FromFlags, EvictionHard: map[string]string{}}
	if len(files) > 0 {
		config.Source = FromFile
	}
	origin := cmp.Or(strings.Join(files, ", "), "the kubelet's flags")
	if err := decode(merged, config); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	if err := flags.apply(config); err != nil {
		return nil, err
	}
	if err := config.complete(); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	return config, nil
}

func findDropIns(root fs.FS, folder string) (files []string, err error) {
	if folder == "" {
		return nil, nil
	}
	err = fs.WalkDir(root, folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path.Ext(name) == ".conf" {
			files = append(files, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the kubelet's --config-dir: %w", err)
	}
	return files, nil
}

func readFile(root fs.FS, name string) (fields, error) {
	data, err := fs.ReadFile(root, name)
	if err != nil {
		return nil, fmt.Errorf("the kubelet's configuration: %w", err)
	}
	read, err := parseYAML(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if kind, _ := read["kind"].(string); kind != "KubeletConfiguration" {
		return nil, fmt.Errorf("%s: kind: %.40q is not KubeletConfiguration", name, kind)
	}
	return read, nil
}

// addDefaultEviction comes before the drop-ins, so one that sets a threshold keeps the other defaults.
func addDefaultEviction(config fields) {
	given, isSet := config["evictionHard"].(fields)
	if config["evictionHard"] != nil && (!isSet || config["mergeDefaultEvictionSettings"] != true) {
		return
	}
	thresholds := fields{
		"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
		"imagefs.available": "15%", "imagefs.inodesFree": "5%",
	}
	patch(thresholds, given)
	config["evictionHard"] = thresholds
}

// patch is a JSON merge patch: maps merge, null removes, and the rest replaces.
func patch(config, changes fields) {
	for key, change := range changes {
		switch change := change.(type) {
		case nil:
			delete(config, key)
		case fields:
			inner, isMap := config[key].(fields)
			if !isMap {
				inner = fields{}
			}
			patch(inner, change)
			config[key] = inner
		default:
			config[key] = change
		}
	}
}

// decode ignores a field in the wrong case, as the kubelet does and encoding/json does not.
func decode(config fields, into *Config) error {
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
