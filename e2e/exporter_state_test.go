package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

// diskExporter is an exporter whose state folder lies on a small file system in a mount namespace of its own.
type diskExporter struct {
	*programs.Process
	t                        *testing.T
	address, disk, resources string
}

// startOnDisk runs a shell command, with the file system in $DISK, before the exporter starts.
func startOnDisk(t *testing.T, node, aggregator, before string) *diskExporter {
	unshare := programs.Tool(t, "unshare", "util-linux")
	if exec.Command(unshare, "-Urm", "true").Run() != nil {
		programs.Skip(t, "user namespaces are not available")
	}
	e := &diskExporter{t: t, disk: t.TempDir(), resources: filepath.Join(t.TempDir(), "resources.yaml")}
	e.declare(1)
	script := `mount -t tmpfs -o size=64k disk "$DISK" && ` + before + ` && exec "$@"`
	cmd := exec.Command(unshare, "-Urm", "sh", "-c", script, "sh", programs.Path(t, "headroom-exporter"),
		"--node-name", node, "--resources-file", e.resources, "--aggregator", aggregator,
		"--state-dir", filepath.Join(e.disk, "state"), "--web.listen-address", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "DISK="+e.disk)
	e.Process = programs.StartCommand(t, cmd)
	e.address = e.Await(`msg=serving address=(\S+)`)[0]
	return e
}

// declare changes the node's state.
func (e *diskExporter) declare(licences int) {
	replaceFile(e.t, e.resources, fmt.Sprintf("resources:\n- {name: licences, scalar: %d}\n", licences))
}

func (e *diskExporter) shell(script string) {
	e.t.Helper()
	nsenter := programs.Tool(e.t, "nsenter", "util-linux")
	cmd := exec.Command(nsenter, "-t", strconv.Itoa(e.PID()), "-U", "-m", "--preserve-credentials", "sh", "-c", script)
	cmd.Env = append(os.Environ(), "DISK="+e.disk)
	if output, err := cmd.CombinedOutput(); err != nil {
		e.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (e *diskExporter) awaitMetrics(want map[string]float64) {
	e.t.Helper()
	programs.Eventually(e.t, func() error { return scrape.Get(e.t, e.address).Check(want) })
}

func TestExporterOutlivesAStateFolderThatCannotBeWritten(t *testing.T) {
	const (
		fill       = `! cat /dev/zero > "$DISK/filler" 2> /dev/null`
		empty      = `rm "$DISK/filler"`
		makeFolder = `mkdir "$DISK/state" && echo 5 > "$DISK/state/epoch" && `
		readOnly   = `mount -o remount,bind,ro "$DISK"`
		readWrite  = `mount -o remount,bind,rw "$DISK"`
		replace    = `rm -r "$DISK/state" && touch "$DISK/state"`
		makeWay    = `rm "$DISK/state"`
	)
	db := database.Start(t, "")
	for name, c := range map[string]struct{ atStart, later, repair string }{
		"read-only":   {atStart: makeFolder + readOnly, repair: readWrite},
		"uncreatable": {atStart: readOnly, repair: readWrite},
		"full":        {atStart: fill, repair: empty},
		"full-later":  {atStart: "true", later: fill, repair: empty},
		"gone-later":  {atStart: "true", later: replace, repair: makeWay},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := programs.Serve(t, "--database-url", db.URL())
			e := startOnDisk(t, name, server.GRPC, c.atStart)
			if c.later != "" {
				e.awaitMetrics(map[string]float64{"headroom_spool_writable": 1})
				e.shell(c.later)
			}

			e.awaitMetrics(map[string]float64{"headroom_spool_writable": 0, "headroom_push_connected": 1})
			e.declare(2)
			awaitCLI(t, "node "+name+" -o json --server "+server.HTTP, 0, `"scalar": "2"`)

			e.shell(c.repair)
			e.awaitMetrics(map[string]float64{"headroom_spool_writable": 1})
			server.Stop(os.Interrupt)
			e.declare(3)
			e.awaitMetrics(map[string]float64{"headroom_spool_states": 1, "headroom_spool_dropped_total": 0})
			e.shell(`test -s "$DISK/state/epoch" && test "$(wc -c < "$DISK/state/spool.v1")" -gt 100`)
			if log := e.Log(); strings.Count(log, "cannot spool") != 1 || strings.Count(log, "can spool again") != 1 {
				t.Errorf("the log should tell once of the fault and once of its end:\n%s", log)
			}
		})
	}
}
