// Command record writes what real kubelets decide about random pods, one file for each of the lab's scenarios.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/e2e/lab"
)

func main() {
	if err := lab.Enter(nil); err != nil {
		log.Fatal(err)
	}
	only := regexp.MustCompile("")
	flag.TextVar(only, "run", regexp.MustCompile(""), "record only the scenarios that match this `regexp`")
	out := flag.String("out", ".", "`folder` to write NAME.jsonl.gz to")
	pods := flag.Int("pods", 32, "decisions in each recording")
	seed := flag.Uint64("seed", 1, "seed of the random pods")
	kubelets := flag.Uint("kubelets", 2, "kubelets to run at a time")
	flag.Parse()

	var scenarios []lab.Scenario
	for _, scenario := range lab.Scenarios() {
		if only.MatchString(scenario.Name) {
			scenarios = append(scenarios, scenario)
		}
	}
	if len(scenarios) == 0 {
		log.Fatalf("no scenario matches %q", only)
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	cluster, err := lab.StartCluster(ctx)
	if err != nil {
		log.Fatal(err)
	}
	var group errgroup.Group
	group.SetLimit(max(1, int(*kubelets)))
	for _, scenario := range scenarios {
		group.Go(func() error {
			err := record(ctx, cluster, scenario, *seed, *pods, filepath.Join(*out, scenario.Name+".jsonl.gz"))
			if err != nil {
				log.Printf("%s: %v", scenario.Name, err)
			}
			return err
		})
	}
	if group.Wait() != nil {
		log.Fatal("some scenarios were not recorded")
	}
}

func record(ctx context.Context, cluster *lab.Cluster, scenario lab.Scenario, seed uint64, pods int, path string) error {
	node, err := cluster.StartNode(ctx, scenario.Name, scenario.Shape, scenario.Policy)
	if err != nil {
		return err
	}
	defer node.Stop()
	workload := lab.NewWorkload(node, scenario.Mix, seed)
	admitted := 0
	for range pods {
		spec, err := workload.Next(ctx)
		if err != nil {
			return err
		}
		decision, err := node.Decide(ctx, spec)
		if err != nil {
			return err
		}
		if decision.Admitted {
			admitted++
		}
	}
	run := node.Recording()
	if err := run.Write(path); err != nil {
		return err
	}
	fmt.Printf("%s: %d of %d admitted\n", path, admitted, pods)
	return nil
}
