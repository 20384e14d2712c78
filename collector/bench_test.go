package collector_test

import (
	"fmt"
	"strconv"
	"testing"
)

// BenchmarkReadCapture reads a full node of 110 pods, 10 of them with an exclusive CPU, into a snapshot.
func BenchmarkReadCapture(b *testing.B) {
	const pods, pinnedPods = 110, 10
	full := node{version: "v1.34.0", gpus: fourGPUs}
	for i := range pods {
		name := fmt.Sprint("pod", i)
		if i < pinnedPods {
			full.pods = append(full.pods, pinned(name, strconv.Itoa(2+i)))
		} else {
			full.pods = append(full.pods, bestEffort(name, ""))
		}
	}
	captured := full.files()
	// An archive is read from an index in memory, whereas fstest.MapFS scans every file to list a folder.
	archive := archiveOf(captured, "")
	b.ReportAllocs()
	for b.Loop() {
		c, err := readArchive(archive)
		if err != nil {
			b.Fatal(err)
		}
		snapshot := c.Read(b.Context()).Snapshot
		if len(snapshot.Pods) != pods {
			b.Fatalf("read %d pods, want %d", len(snapshot.Pods), pods)
		}
		check(c.Close())
	}
}
