package manifest

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (f *slurmFile) blocks() (*headroomv1.TopologySpec, error) {
	spec := &headroomv1.TopologySpec{Levels: []*headroomv1.TopologyLevel{{Name: "block"}}}
	var sizes []int
	var names []string
	for _, l := range f.lines {
		nodes, err := f.expand(l, "nodes")
		if err != nil {
			return nil, err
		}
		if err := f.addNodes(l, nodes); err != nil {
			return nil, err
		}
		if l.kind == "blocksizes" {
			sizes, err = f.blockSizes(l)
			if err != nil {
				return nil, err
			}
		}
		if l.kind == "blockname" {
			// A block without nodes keeps its place, which decides which blocks are adjacent.
			block := &headroomv1.TopologyBranch{Name: l.name()}
			if len(nodes) > 0 {
				block.Nodes = []string{l.values["nodes"]}
			}
			spec.Tree = append(spec.Tree, block)
			names = append(names, l.name())
		}
	}
	if len(f.parentOf) == 0 {
		return nil, f.bad(f.lines[0], "no block has nodes")
	}
	addLargerBlocks(spec, names, sizes)
	return spec, nil
}

// addLargerBlocks adds a level above the named base blocks for each block size after the first.
func addLargerBlocks(spec *headroomv1.TopologySpec, names []string, sizes []int) {
	for i := 1; i < len(sizes); i++ {
		var larger []*headroomv1.TopologyBranch
		blocksEach := sizes[i] / sizes[0]
		for units := range slices.Chunk(spec.Tree, sizes[i]/sizes[i-1]) {
			first := len(larger) * blocksEach
			name := names[first]
			last := min(first+blocksEach, len(names)) - 1
			if last > first {
				name += ".." + names[last]
			}
			larger = append(larger, &headroomv1.TopologyBranch{Name: name, Units: units})
		}
		spec.Tree = larger
		spec.Levels = slices.Insert(spec.Levels, 0, &headroomv1.TopologyLevel{Name: fmt.Sprintf("block-%d", sizes[i])})
	}
}

func (f *slurmFile) blockSizes(l *slurmLine) (sizes []int, _ error) {
	for text := range strings.SplitSeq(l.name(), ",") {
		parsed, err := strconv.ParseInt(text, 10, 32)
		size := int(parsed)
		if err != nil || size < 1 {
			return nil, f.bad(l, "BlockSizes: %.40q is not a whole number from 1", text)
		}
		if len(sizes) > 0 {
			before := sizes[len(sizes)-1]
			isDoubled := size > before && size%before == 0 && bits.OnesCount(uint(size/before)) == 1
			if !isDoubled {
				return nil, f.bad(l, "BlockSizes: %d is not %d doubled once or more", size, before)
			}
		}
		sizes = append(sizes, size)
		if len(sizes) > network.MaxLevels {
			return nil, f.bad(l, "BlockSizes: past the limit of %d levels", network.MaxLevels)
		}
	}
	return sizes, nil
}
