package nodereport

import (
	"errors"
	"strconv"
	"strings"
	"testing"
)

// countingTable returns a table whose result is the number of maps that it has parsed so far.
func countingTable() *internTable[int] {
	calls := 0
	return newInternTable(func(input map[string]string) (int, error) {
		calls++
		if input["cpu"] == "malformed" {
			return calls, errors.New("malformed")
		}
		return calls, nil
	})
}

func TestInternTableParsesAgainOnlyWhenItMust(t *testing.T) {
	large := map[string]string{"cpu": strings.Repeat("1", maxInternBytes)}
	malformed := map[string]string{"cpu": "malformed"}
	for name, test := range map[string]struct {
		first, second map[string]string
		wantParses    int
	}{
		"equal maps":      {map[string]string{"cpu": "1", "memory": "2"}, map[string]string{"memory": "2", "cpu": "1"}, 1},
		"swapped values":  {map[string]string{"cpu": "1", "memory": "2"}, map[string]string{"cpu": "2", "memory": "1"}, 2},
		"a large map":     {large, large, 2},
		"a malformed map": {malformed, malformed, 2},
	} {
		table := countingTable()
		_, _ = table.get(test.first)
		parses, _ := table.get(test.second)
		if parses != test.wantParses {
			t.Errorf("%s: got %d parses, want %d", name, parses, test.wantParses)
		}
	}
}

func TestInternTableEvictsTheLeastRecentlyUsedMap(t *testing.T) {
	table := countingTable()
	frequent := map[string]string{"cpu": "frequent"}
	rare := map[string]string{"cpu": "rare"}
	firstFrequent, _ := table.get(frequent)
	firstRare, _ := table.get(rare)
	for i := range maxInternEntries {
		_, _ = table.get(map[string]string{"cpu": strconv.Itoa(i)})
		if got, _ := table.get(frequent); got != firstFrequent {
			t.Fatalf("the frequent map was parsed again after %d other maps", i+1)
		}
	}
	if got, _ := table.get(rare); got == firstRare {
		t.Error("the rare map is still cached in a full table")
	}
}

func TestInternTableDoesNotAllocateForACachedMap(t *testing.T) {
	table := countingTable()
	input := map[string]string{"cpu": "1", "memory": "2Gi"}
	allocations := testing.AllocsPerRun(10, func() { _, _ = table.get(input) })
	if allocations != 0 {
		t.Errorf("got %v allocations, want 0", allocations)
	}
}
