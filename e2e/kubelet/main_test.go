//go:build kubelet

// Package kubelet tests the built programs against real kubelets and a real API server.
package kubelet

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"sync"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
)

// hostLacks is why the tests skip, if they do.
var hostLacks error

func TestMain(m *testing.M) {
	if err := lab.Enter(programs.DownloadModules); errors.Is(err, lab.ErrHostLacks) && os.Getenv("HEADROOM_TEST_STRICT") != "1" {
		hostLacks = err
	} else if err != nil {
		log.Fatal(err)
	}
	// More kubelets at a time starve one another on a small machine. The -parallel flag still overrides this.
	if err := flag.Set("test.parallel", "2"); err != nil {
		panic(err)
	}
	m.Run()
}

var startCluster = sync.OnceValues(func() (*lab.Cluster, error) { return lab.StartCluster(context.Background()) })

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
