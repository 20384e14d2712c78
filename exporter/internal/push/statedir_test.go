package push

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// blockedFolder returns a state folder that cannot be made until unblock is called.
func blockedFolder(t *testing.T) (dir string, unblock func()) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(file, "state"), func() {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRunsThatCannotStoreTheirEpochsHaveDifferentOnes(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		dir, _ := blockedFolder(t)
		for _, state := range []string{"a", "b"} {
			startExporter(t, a, dir, state).stop()
			a.expect(fmt.Sprintf("%d.1 snapshot %s", time.Now().UnixMilli(), state))
			time.Sleep(time.Second)
		}
	})
}

func TestOnlyStatesReplacedWhileTheFolderFailsAreLost(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		dir, unblock := blockedFolder(t)
		epoch := time.Now().UnixMilli()
		a.down()
		e := startExporter(t, a, dir, "lost")
		time.Sleep(time.Minute)
		e.offer("kept")
		time.Sleep(time.Minute)
		if stats := e.Stats(); !stats.SpoolFailing || stats.Spool.Dropped != 1 || e.logged("cannot spool") != 1 {
			t.Errorf("while the folder fails: %+v", stats)
		}

		unblock()
		time.Sleep(2 * checkStateDirEvery)
		if stats := e.Stats(); stats.SpoolFailing || stats.Spool.States != 1 || e.logged("can spool again") != 1 {
			t.Errorf("once the folder works: %+v", stats)
		}

		e.stop()
		a.up()
		startExporter(t, a, dir, "next")
		a.expect(fmt.Sprintf("%d.1 snapshot next", epoch+1))
		time.Sleep(replayWithin + time.Second)
		a.with(func() {
			if len(a.replayed) != 1 || !strings.Contains(a.replayed[0], "snapshot kept") {
				t.Errorf("replayed %q", a.replayed)
			}
		})
	})
}
