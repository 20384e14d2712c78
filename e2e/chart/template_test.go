package chart

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

const chartDir = "../../deploy/helm/headroom"

func TestWhatTheChartRenders(t *testing.T) {
	helm := programs.Tool(t, "helm", "kubernetes-helm, on conda-forge")
	const openShift = "--api-versions security.openshift.io/v1 "
	for flags, c := range map[string]struct{ has, lacks string }{
		"--kube-version 1.33 --set scheduler.enabled=true":                                  {has: `kube-scheduler:v1.33.0"`},
		"--set exporter.affinity=null,exporter.podAnnotations=null":                         {has: "operator: NotIn"},
		"--set exporter.affinity.nodeAffinity=null,exporter.podLabels=null":                 {has: "operator: NotIn"},
		"--set aggregator.affinity=null,aggregator.podAnnotations=null":                     {has: "headroom.dev/shapes"},
		"-s templates/exporter.yaml --set exporter.nvml.nodeLabel=example.com/gpu":          {has: "operator: DoesNotExist", lacks: "NotIn"},
		"-s templates/exporter.yaml --set exporter.nvml.nodeLabel=example.com/gpu=a100":     {has: "- a100", lacks: "DoesNotExist"},
		"--show-only templates/prepare.yaml":                                                {has: "/var/lib/headroom-postgres"},
		openShift + "--show-only templates/prepare.yaml":                                    {has: "storageClass", lacks: "/var/lib/headroom-postgres"},
		"--set networkPolicy.enabled=true,networkPolicy.clients[0].ipBlock.cidr=10.0.0.0/8": {has: "also set networkPolicy.scrapers"},
	} {
		output, err := exec.CommandContext(t.Context(), helm, strings.Fields("template headroom "+chartDir+" "+flags)...).CombinedOutput()
		text := string(output)
		if !strings.Contains(text, c.has) || c.lacks != "" && strings.Contains(text, c.lacks) {
			t.Errorf("with %s, want %q and not %q; got %v:\n%.500s", flags, c.has, c.lacks, err, text)
		}
	}
}
