package capture

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/gather"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/nvml"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/collector/internal/sysfs"
	"github.com/headroom/headroom/collector/internal/tree"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// IsVerbatim reports whether a capture copies a file as it is, which it does only for the kernel's files. Any other
// file is written anew from the fields that were read, so that no environment, command line or token can get into the
// capture.
func IsVerbatim(name string) bool {
	return strings.HasPrefix(name, "sys/") || strings.HasPrefix(name, "proc/driver/nvidia/") ||
		name == sysfs.StatFile || name == "proc/meminfo"
}

// Contents is one reading of a node.
type Contents struct {
	Facts account.Facts
	// Sources are the snapshot's sources. A source that the others contradict is marked as failed there.
	Sources []*headroomv1.Source
	// Verbatim has the files that were read and for which IsVerbatim is true.
	Verbatim  *tree.Memory
	PageBytes int64
}

// Write writes a capture as tar.gz.
func Write(w io.Writer, contents Contents, anonymize bool) error {
	out := &writer{files: tree.NewMemory(), aliases: aliases{on: anonymize}}
	out.putKernelFiles(contents.Verbatim)
	out.putAnswers(contents.Facts)
	out.putKubeletFiles(contents.Facts)
	out.putManifest(contents)
	if out.err != nil {
		return out.err
	}
	return out.files.Pack(w)
}

type writer struct {
	aliases
	files *tree.Memory
	err   error
}

func (w *writer) note(err error) { w.err = errors.Join(w.err, err) }

func (w *writer) put(name string, value any) { w.note(w.files.PutJSON(name, value)) }

func (w *writer) encoded(text json.RawMessage, err error) json.RawMessage {
	w.note(err)
	return text
}

func (w *writer) putKernelFiles(verbatim *tree.Memory) {
	_, err := w.files.Put(rootDir+"/sys", fs.ModeDir, nil)
	w.note(err)
	w.note(verbatim.Walk(func(name string, mode fs.FileMode, data []byte) error {
		_, err := w.files.Put(path.Join(rootDir, w.kernelFile(verbatim, name, mode)), mode, w.kernelData(name, mode, data))
		return err
	}))
}

func (w *writer) putAnswers(facts account.Facts) {
	if facts.List != nil {
		w.put(listFile, w.encoded(facts.List.Captured(w.rename)))
	}
	if facts.Allocatable != nil {
		w.put(allocatableFile, w.encoded(facts.Allocatable.Captured(w.rename)))
	}
	if facts.Pods != nil {
		w.put(podsFile, facts.Pods.Captured(facts.Name, w.rename))
	}
	if facts.Node != nil {
		w.put(nodeFile, facts.Node.Captured(facts.Name, w.rename))
	}
	if facts.GPUs != nil {
		w.put(nvmlFile, nvml.Captured(facts.GPUs, w.rename))
	}
}

// putKubeletFiles puts each file in its usual place, wherever the host keeps it.
func (w *writer) putKubeletFiles(facts account.Facts) {
	dir := path.Join(rootDir, gather.DefaultKubeletDir)
	if facts.Config != nil {
		config := facts.Config.Captured(w.rename)
		if config.Source == kubeletconfig.FromConfigz {
			w.put(configzFile, map[string]any{"kubeletconfig": config})
		} else {
			w.put(path.Join(dir, kubeletconfig.File), config)
		}
	}
	if facts.CPUs != nil {
		w.put(path.Join(dir, checkpoint.CPUFile), facts.CPUs.Captured(w.rename))
	}
	if facts.Memory != nil {
		w.put(path.Join(dir, checkpoint.MemoryFile), facts.Memory.Captured(w.rename))
	}
	if facts.Devices != nil {
		w.put(path.Join(dir, checkpoint.DeviceFile), facts.Devices.Captured(w.rename))
	}
	if facts.Allocated != nil {
		w.put(path.Join(dir, checkpoint.AllocatedFile), facts.Allocated.Captured(w.rename))
	}
	if facts.Logs != nil {
		w.note(facts.Logs.Capture(w.files, rootDir, w.rename))
	}
	if facts.Runtimes != nil {
		w.note(facts.Runtimes.Capture(w.files, rootDir, w.rename, w.cgroup))
	}
}

func (w *writer) putManifest(contents Contents) {
	facts := contents.Facts
	manifest := Manifest{
		NodeName:        w.rename("node", facts.Name),
		Labels:          objects.RenameLabels(facts.Labels, w.rename),
		PageBytes:       contents.PageBytes,
		ConfigFromFlags: facts.Config != nil && facts.Config.Source == kubeletconfig.FromFlags,
		Failures:        map[string]string{},
	}
	for _, source := range contents.Sources {
		if source.State == headroomv1.SourceState_SOURCE_STATE_FAILED {
			manifest.Failures[source.Name] = source.Message
			if w.on {
				manifest.Failures[source.Name] = "it failed when the capture was made; the message could hold names"
			}
		}
	}
	for _, resource := range facts.Declared {
		kept := proto.CloneOf(resource)
		renameDeclared(kept, w.rename)
		manifest.Declared = append(manifest.Declared, w.encoded(protojson.Marshal(kept)))
	}
	w.put(manifestFile, manifest)
}

func renameDeclared(resource *headroomv1.DeclaredResource, rename source.Rename) {
	resource.Name = rename.Words(resource.Name)
	for i, member := range resource.Members {
		resource.Members[i] = rename(source.Text, member)
	}
	attributes := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(resource.Attributes)) {
		attributes[rename.Words(key)] = rename.Value(key, resource.Attributes[key])
	}
	resource.Attributes = attributes
	for _, child := range resource.Children {
		renameDeclared(child, rename)
	}
}
