package aggregator_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

// configFolder is a config folder whose files each define the class of their name.
type configFolder struct {
	t    *testing.T
	path string
}

func newConfigFolder(t *testing.T, classes ...string) configFolder {
	f := configFolder{t: t, path: t.TempDir()}
	for _, class := range classes {
		f.write(class+".yaml", above(class, "1G"))
	}
	return f
}

func (f configFolder) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f configFolder) write(name, text string) {
	f.check(os.WriteFile(filepath.Join(f.path, name), []byte(text), 0o600))
}

func (f configFolder) remove(name string) { f.check(os.RemoveAll(filepath.Join(f.path, name))) }

func (f configFolder) serve(databaseURL string) *server {
	return serve(f.t, quiet(), aggregator.ServeConfig{DatabaseURL: databaseURL, ConfigDir: f.path})
}

// awaitApplied returns once the server has applied all earlier changes to the folder.
func (f configFolder) awaitApplied(s *server) {
	f.write("marker.yaml", above("marker", "1G"))
	s.await(exchange{"GET /v1/objects/ResourceClass/marker", "", 200, ""})
}

// severalReadings is long enough for a server to act on a folder that gives it nothing to apply.
const severalReadings = 4 * time.Second

func neverDeleted(class string) exchange {
	return exchange{"GET /v1/objects/ResourceClass/" + class, "", 200, `"revision":"1"`}
}

func classIsGone(class string) exchange {
	return exchange{"GET /v1/objects/ResourceClass/" + class, "", 404, ""}
}

func TestBrokenConfigFileStopsAllDeletions(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	folder := newConfigFolder(t, "renamed", "removed")
	s := folder.serve(url)
	folder.write("new-name.yaml", above("renamed", "lots"))
	folder.remove("renamed.yaml")
	folder.remove("removed.yaml")
	folder.awaitApplied(s)
	s.expect(neverDeleted("renamed"), neverDeleted("removed"))

	s.stop()
	s = folder.serve(url)
	time.Sleep(severalReadings)
	s.expect(neverDeleted("renamed"), neverDeleted("removed"))

	folder.write("new-name.yaml", above("renamed", "1G"))
	s.await(classIsGone("removed"))
	s.expect(exchange{"GET /v1/objects/ResourceClass/renamed", "", 200, `"source":"folder:new-name.yaml"`})
}

func TestDanglingLinkInConfigFolderDeletesNothing(t *testing.T) {
	t.Parallel()
	folder := newConfigFolder(t)
	linked := newConfigFolder(t, "linked")
	folder.check(os.Symlink(linked.path, filepath.Join(folder.path, "team")))
	s := folder.serve(pgtest.URL(t))
	folder.check(os.Rename(linked.path, linked.path+"-moved"))
	folder.awaitApplied(s)
	s.expect(neverDeleted("linked"))
}

func TestConfigFolderThatIsBrieflyEmptyOrMissingDeletesNothing(t *testing.T) {
	t.Parallel()
	folder := newConfigFolder(t, "only")
	s := folder.serve(pgtest.URL(t))
	folder.remove(".")
	time.Sleep(severalReadings)
	folder.check(os.Mkdir(folder.path, 0o700))
	time.Sleep(severalReadings)
	s.expect(neverDeleted("only"))
	// A folder that stays empty is meant to be.
	s.await(classIsGone("only"))
}

func TestReplicaWhoseConfigFolderLagsDeletesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	ahead := newConfigFolder(t, "old")
	behind := newConfigFolder(t, "old")
	s := ahead.serve(url)
	behind.serve(url)
	ahead.write("new.yaml", above("new", "1G"))
	s.await(neverDeleted("new"))
	behind.awaitApplied(s)
	s.expect(neverDeleted("new"))

	notYetFilled := newConfigFolder(t)
	third := notYetFilled.serve(url)
	time.Sleep(severalReadings)
	third.expect(neverDeleted("old"), neverDeleted("new"))

	notYetFilled.write("none.yaml", "# There are no objects.\n")
	third.await(classIsGone("old"))
}

func TestSlipInConfigFolderDeletesNothing(t *testing.T) {
	t.Parallel()
	slips := map[string]func(configFolder){
		"truncated": func(f configFolder) { f.write("a.yaml", "") },
		"misspelled": func(f configFolder) {
			f.check(os.Rename(filepath.Join(f.path, "a.yaml"), filepath.Join(f.path, "a.ymal")))
		},
	}
	for name, slip := range slips {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := newConfigFolder(t, "a")
			s := folder.serve(pgtest.URL(t))
			slip(folder)
			folder.awaitApplied(s)
			s.expect(neverDeleted("a"))

			folder.remove("a.ymal")
			folder.write("a.yaml", "# There are no objects.\n")
			s.await(classIsGone("a"))
		})
	}
}
