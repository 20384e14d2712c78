package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	slurmName = "slurm"
	// maxSlurmNames bounds what hostlists expand to. A fat tree names each switch under many others.
	maxSlurmNames = 2_000_000
)

var (
	// slurmStart matches the start of a topology.conf. The first key of a manifest ends in a colon instead.
	slurmStart   = regexp.MustCompile(`^(?:\s|#[^\n]*\n)*[A-Za-z]+[ \t]*=`)
	slurmSetting = regexp.MustCompile(`^\s*([A-Za-z]+)\s*=\s*("[^"]*"|[^\s"]*)(?:\s+|$)`)
)

// slurmKeys maps the first key of a line to the other keys that such a line may have.
var slurmKeys = map[string][]string{
	"switchname": {"nodes", "switches", "linkspeed"},
	"blockname":  {"nodes"},
	"blocksizes": nil,
}

// A slurmLine is one switch, one block or the sizes of blocks. In a topology.yaml it is one entry of a list.
type slurmLine struct {
	// number gives the order in the file. place is for messages, such as "line 3" or "tree.switches[2]".
	number int
	place  string
	// kind is one of slurmKeys. Keys are in lower case.
	kind   string
	values map[string]string
}

func (l *slurmLine) name() string { return l.values[l.kind] }

type slurmFile struct {
	source string
	lines  []*slurmLine
	// allowsEmptySwitches is set for a topology.yaml, to whose switches nodes can be added while Slurm runs.
	allowsEmptySwitches bool
	// names counts the names that hostlists have expanded to.
	names int
	// parentOf gives the line of the leaf switch or block that each node is under.
	parentOf map[string]*slurmLine
}

// slurmObject reads a topology.conf as the Topology that it stands for.
func slurmObject(text []byte, source string) (Object, error) {
	if err := checkRequestSize(text, source); err != nil {
		return Object{}, err
	}
	f := slurmFile{source: source, parentOf: map[string]*slurmLine{}}
	if err := f.parse(string(text)); err != nil {
		return Object{}, err
	}
	spec, err := f.topology()
	if err != nil {
		return Object{}, err
	}
	return topologyObject(slurmName, spec, source)
}

func topologyObject(name string, spec *headroomv1.TopologySpec, place string) (Object, error) {
	tree, bad := messageTree(spec)
	return Object{
		APIVersion: headroomAPIVersion,
		Kind:       model.Topology,
		Name:       name,
		Place:      place,
		JSON:       storedForm(headroomAPIVersion, model.Topology, name, tree),
	}, bad.at(place)
}

func (f *slurmFile) bad(l *slurmLine, format string, args ...any) error {
	return &Error{Place: f.source + ": " + l.place, Problem: fmt.Sprintf(format, args...)}
}

// topology converts the file's lines, of which there is at least one.
func (f *slurmFile) topology() (*headroomv1.TopologySpec, error) {
	isTree := f.lines[0].kind == "switchname"
	earlier := map[string]*slurmLine{}
	for _, l := range f.lines {
		key := l.name()
		if l.kind == "blocksizes" {
			key = "" // No block has this name.
		}
		switch {
		case isTree != (l.kind == "switchname"):
			return nil, f.bad(l, "a file describes switches or blocks, and %s has begun with the other", f.lines[0].place)
		case earlier[key] != nil:
			return nil, f.bad(l, "%s defines %s too", earlier[key].place, clip(cmp.Or(key, "BlockSizes")))
		}
		earlier[key] = l
	}
	if isTree {
		return f.switchTree()
	}
	return f.blocks()
}

func (f *slurmFile) parse(text string) error {
	var joined strings.Builder
	number := 0
	first := 1
	// The added empty line ends a last line that has a trailing backslash.
	for line := range strings.Lines(text + "\n\n") {
		line, _, _ = strings.Cut(line, "#")
		line, continued := strings.CutSuffix(strings.TrimRightFunc(line, unicode.IsSpace), `\`)
		joined.WriteString(line)
		number++
		if continued {
			continue
		}
		if err := f.parseLine(strings.TrimSpace(joined.String()), first); err != nil {
			return err
		}
		joined.Reset()
		first = number + 1
	}
	return nil
}

func (f *slurmFile) parseLine(text string, number int) error {
	if text == "" {
		return nil
	}
	l := &slurmLine{number: number, place: fmt.Sprintf("line %d", number), values: map[string]string{}}
	for text != "" {
		setting := slurmSetting.FindStringSubmatch(text)
		if setting == nil {
			return f.bad(l, "%.60q is not of the form Key=value; a list has no spaces", text)
		}
		key := strings.ToLower(setting[1])
		_, repeated := l.values[key]
		_, starts := slurmKeys[key]
		switch {
		case repeated:
			return f.bad(l, "%s is repeated", setting[1])
		case l.kind == "" && !starts:
			return f.bad(l, "unknown key %.60s; a line of Slurm's topology.conf starts with SwitchName, BlockName or BlockSizes", setting[1])
		case l.kind == "":
			l.kind = key
		case !slices.Contains(slurmKeys[l.kind], key):
			return f.bad(l, "unknown key %.60s; a switch has Nodes or Switches and LinkSpeed, and a block has Nodes", setting[1])
		}
		l.values[key] = strings.Trim(setting[2], `"`)
		text = text[len(setting[0]):]
	}
	return f.addLine(l)
}

func (f *slurmFile) addLine(l *slurmLine) error {
	name := l.name()
	isOneName := name != "" && name == clip(name) && !strings.ContainsAny(name, "[],=")
	if l.kind != "blocksizes" && !isOneName {
		return f.bad(l, "%.60q is not one name", name)
	}
	f.lines = append(f.lines, l)
	return nil
}

// expand returns the names under a key, sorted.
func (f *slurmFile) expand(l *slurmLine, key string) ([]string, error) {
	if l.values[key] == "" {
		return nil, nil
	}
	names, err := network.Hostlist(l.values[key], network.MaxNodes)
	if err != nil {
		return nil, f.bad(l, "%v", err)
	}
	f.names += len(names)
	if f.names > maxSlurmNames {
		return nil, f.bad(l, "past the limit of two million names in the hostlists of one file")
	}
	slices.Sort(names)
	for i, name := range names {
		if strings.Contains(name, "=") {
			return nil, f.bad(l, "%.60q is not a name; is a value or a space missing?", name)
		}
		if i > 0 && name == names[i-1] {
			return nil, f.bad(l, "%s is listed twice", name)
		}
	}
	return names, nil
}

// addNodes puts nodes under a leaf switch or a block.
func (f *slurmFile) addNodes(l *slurmLine, nodes []string) error {
	for _, node := range nodes {
		other := f.parentOf[node]
		if other != nil {
			return f.bad(l, "node %s is under %s on %s too", node, other.name(), other.place)
		}
		f.parentOf[node] = l
	}
	if len(f.parentOf) > network.MaxNodes {
		return f.bad(l, "past the limit of 100,000 nodes")
	}
	return nil
}
