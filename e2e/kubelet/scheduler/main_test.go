//go:build kubelet

// Package scheduler compares the built programs with a real kube-apiserver, kube-scheduler and kube-controller-manager.
// It has a lab of its own, because its nodes have no kubelets and no other test's pod may land on them.
package scheduler

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/kubelet/internal/labtest"
	"github.com/headroom/headroom/e2e/lab"
)

const defaultRounds = 3

// hostLacks is why the test skips, if it does.
var hostLacks error

func TestMain(m *testing.M) {
	err := lab.Enter(programs.DownloadModules)
	if errors.Is(err, lab.ErrHostLacks) && os.Getenv("HEADROOM_TEST_STRICT") != "1" {
		hostLacks = err
	} else if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func TestAdviceAgreesWithALiveScheduler(t *testing.T) {
	if hostLacks != nil {
		t.Skip(hostLacks)
	}
	seed := labtest.NumberFromEnv(t, "HEADROOM_LAB_SEED", rand.Uint64N(1e9))
	rounds := labtest.NumberFromEnv(t, "HEADROOM_LAB_ROUNDS", defaultRounds)
	if rounds == 0 {
		t.Fatal("HEADROOM_LAB_ROUNDS must be at least 1")
	}
	t.Logf("HEADROOM_LAB_SEED=%d HEADROOM_LAB_ROUNDS=%d", seed, rounds)

	shared := startControlPlane(t)
	results := &tally{outcomes: map[string]map[string]int{}}
	defer results.report(t)

	parts := []struct {
		name    string
		compare func(*testCluster, random)
	}{
		{"rules", compareRules},
		{"preemption", comparePreemption},
		{"rollouts", compareRollouts},
		{"evictions", compareEvictions},
		{"drains", compareDrains},
	}
	for round := range rounds {
		for i, part := range parts {
			// Each subtest has its own generator, so that -run can repeat it alone.
			r := random{rand.New(rand.NewPCG(seed, round*uint64(len(parts))+uint64(i)))}
			t.Run(fmt.Sprint(part.name, "-", round), func(t *testing.T) {
				c := &testCluster{controlPlane: shared, t: t, results: results}
				defer c.deleteObjects()
				part.compare(c, r)
			})
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
