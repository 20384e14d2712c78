// Package capture reads and writes captures: a node's files, and what its
// services answered, kept to be read elsewhere.
package capture

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/nvml"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/declared"
	"github.com/headroom/headroom/internal/textfile"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	rootDir         = "root"
	listFile        = "podresources-list.json"
	allocatableFile = "podresources-allocatable.json"
	configzFile     = "configz.json"
	podsFile        = "pods.json"
	nodeFile        = "node.json"
	nvmlFile        = "nvml.json"
	manifestFile    = "capture.json"
)

// ErrNotFound says that files hold no capture.
var ErrNotFound = errors.New("it has no root/ or sys/ folder")

// Manifest is what a capture needs beyond the node's own words to give the same snapshot.
type Manifest struct {
	NodeName string            `json:"nodeName,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// PageBytes is the host's page size.
	PageBytes int64 `json:"pageBytes,omitempty"`
	// ConfigFromFlags says that the captured configuration file stands for flags.
	ConfigFromFlags bool `json:"configFromFlags,omitempty"`
	// Failures has the message of each source that failed.
	Failures map[string]string `json:"failures,omitempty"`
	Declared []json.RawMessage `json:"declaredResources,omitempty"`
}

// Capture is an opened capture. It implements gather.Services.
type Capture struct {
	Manifest
	// Root is the host's "/".
	Root fs.FS
	// Resources are the manifest's declared resources.
	Resources []*headroomv1.DeclaredResource
	files     fs.FS
	nodeName  string
}

// Open finds a capture in files or in the one folder that wraps it. nodeName
// may be empty; it picks the pods from a list that has several nodes'.
func Open(files fs.FS, nodeName string) (*Capture, error) {
	c, err := locate(files)
	if err != nil {
		return nil, err
	}
	c.nodeName = nodeName
	manifest, err := load(c, manifestFile, parseJSON[Manifest])
	if source.Failed(err) {
		return nil, err
	}
	c.Manifest = manifest
	for i, text := range c.Declared {
		resource := &headroomv1.DeclaredResource{}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, resource); err != nil {
			return nil, fmt.Errorf("%s: declaredResources[%d]: %w", manifestFile, i, err)
		}
		c.Resources = append(c.Resources, resource)
	}
	c.Resources, err = declared.Merge(c.Resources)
	if err != nil {
		return nil, fmt.Errorf("%s: declaredResources: %w", manifestFile, err)
	}
	return c, nil
}

func locate(files fs.FS) (*Capture, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, err
	}
	places := []string{"."}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX"
	})
	if len(entries) == 1 {
		places = append(places, entries[0].Name())
	}
	for _, place := range places {
		top, err := fs.Sub(files, place)
		if err != nil {
			return nil, err
		}
		// A copy of a whole host has both, and its root/ is a home folder.
		for _, marker := range [][2]string{{rootDir + "/sys", rootDir}, {"sys", "."}, {rootDir, rootDir}} {
			if info, err := fs.Stat(top, marker[0]); err == nil && info.IsDir() {
				root, err := fs.Sub(top, marker[1])
				return &Capture{Root: root, files: top}, err
			}
		}
	}
	return nil, ErrNotFound
}

func parseJSON[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

func load[T any](c *Capture, file string, parse func([]byte) (T, error)) (value T, err error) {
	data, err := source.ReadFile(c.files, file)
	if err != nil {
		return value, err
	}
	// PowerShell saves kubectl's output as UTF-16, or with a byte order mark.
	data, err = textfile.Decode(data)
	if err != nil {
		return value, fmt.Errorf("%s: %w", file, err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return value, fmt.Errorf("%s: the file is empty; make it again or leave it out", file)
	}
	value, err = parse(data)
	if err != nil {
		return value, fmt.Errorf("%s: %w", file, err)
	}
	return value, nil
}

// List returns the captured reply.
func (c *Capture) List(context.Context, string) (*podresources.List, error) {
	return load(c, listFile, podresources.ParseList)
}

// Allocatable returns the captured reply.
func (c *Capture) Allocatable(context.Context, string) (*podresources.Allocatable, error) {
	return load(c, allocatableFile, podresources.ParseAllocatable)
}

// Configz returns the captured reply.
func (c *Capture) Configz(context.Context) (*kubeletconfig.Config, error) {
	return load(c, configzFile, kubeletconfig.ParseConfigz)
}

// Node returns the captured Node.
func (c *Capture) Node(context.Context, string) (*objects.Node, error) {
	return load(c, nodeFile, objects.ParseNode)
}

// GPUs returns what NVML said.
func (c *Capture) GPUs(context.Context) ([]nvml.GPU, error) {
	return load(c, nvmlFile, parseJSON[[]nvml.GPU])
}

// Pods returns the captured Pods of this node. kubectl may have listed others' too.
func (c *Capture) Pods(ctx context.Context) (*objects.Pods, error) {
	return load(c, podsFile, func(data []byte) (*objects.Pods, error) {
		pods, err := new(objects.PodListParser).Parse(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		nodes := pods.NodeNames()
		own := c.nodeName
		if node, err := c.Node(ctx, ""); err == nil {
			own = node.Metadata.Name
		} else if len(nodes) <= 1 {
			return pods, nil
		} else if !slices.Contains(nodes, own) {
			return nil, fmt.Errorf("spec.nodeName: the pods are on %d nodes; add %s or name the node", len(nodes), nodeFile)
		}
		pods.Items = slices.DeleteFunc(pods.Items, func(pod *objects.Pod) bool { return pod.Spec.NodeName != own && pod.Spec.NodeName != "" })
		return pods, nil
	})
}
