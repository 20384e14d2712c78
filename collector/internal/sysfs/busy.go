package sysfs

import (
	"bytes"
	"slices"
	"strconv"
)

// StatFile counts each CPU's time.
const StatFile = "proc/stat"

// BusySeconds returns, from StatFile, how long each CPU has run anything at
// all. Waiting for I/O and time stolen by a hypervisor do not count.
func BusySeconds(stat []byte) map[int]float64 {
	const ticksPerSecond = 100 // USER_HZ, on every architecture that Go runs on.
	// These are the columns of a CPU's line.
	const (
		user    = 1
		nice    = 2
		system  = 3
		irq     = 6
		softIRQ = 7
	)
	busy := map[int]float64{}
	var fields [][]byte
	for line := range bytes.Lines(stat) {
		if !bytes.HasPrefix(line, []byte("cpu")) {
			break
		}
		fields = slices.AppendSeq(fields[:0], bytes.FieldsSeq(line))
		cpu, err := strconv.Atoi(string(fields[0][len("cpu"):]))
		if err != nil || len(fields) <= softIRQ {
			continue
		}
		var total uint64
		for _, column := range []int{user, nice, system, irq, softIRQ} {
			ticks, _ := strconv.ParseUint(string(fields[column]), 10, 64)
			total += ticks
		}
		busy[cpu] = float64(total) / ticksPerSecond
	}
	return busy
}
