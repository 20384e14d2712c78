package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/internal/cli"
)

const twoContexts = `{apiVersion: v1, kind: Config, current-context: plain,
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}],
contexts: [{name: plain, context: {cluster: c}}, {name: team, context: {cluster: c, namespace: ml}}]}`

func TestWhomAQuestionGoesTo(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(kubeconfig, []byte(twoContexts), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	defer func(program string) { os.Args[0] = program }(os.Args[0])

	type outcome struct {
		asksInstalled bool
		namespace     string
		fails         bool
	}
	for name, c := range map[string]struct {
		program, serverVariable, args string
		want                          outcome
	}{
		"the plugin":                       {pluginName, "", "", outcome{asksInstalled: true, namespace: "default"}},
		"the plugin with the variable":     {pluginName, "there:1", "", outcome{}},
		"--context wins over the variable": {pluginName, "there:1", "--context team", outcome{asksInstalled: true, namespace: "ml"}},
		"--context and --server":           {pluginName, "", "--context team --server there:1", outcome{fails: true}},
		"the context's namespace":          {"headroom", "", "--context team", outcome{namespace: "ml"}},
		"-n wins over that namespace":      {"headroom", "", "--context team -n web", outcome{namespace: "web"}},
		"a context without a namespace":    {"headroom", "", "--context plain", outcome{}},
	} {
		t.Run(name, func(t *testing.T) {
			os.Args[0] = c.program
			t.Setenv("HEADROOM_SERVER", c.serverVariable)
			var got outcome
			cmd := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
			cmd.PreRunE = func(*cobra.Command, []string) error { return cli.BindEnvironment(cmd.Flags()) }
			cmd.Flags().StringVarP(&got.namespace, "namespace", "n", "", "")
			newQuery(cmd, func(q *query, _ []string) error {
				got.asksInstalled = q.asksInstalledAggregator(cmd.Flags())
				return nil
			})
			cmd.SetArgs(append([]string{}, strings.Fields(c.args)...))
			got.fails = cmd.ExecuteContext(t.Context()) != nil
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestCommandsWithoutNamespacesTakeKubectlsFlags(t *testing.T) {
	for _, cmd := range []*cobra.Command{holdsCommand(), nodesCommand(), nodeCommand(), getCommand(), classesCommand()} {
		if err := cmd.ParseFlags([]string{"-A", "-n", "ml"}); err != nil {
			t.Errorf("%s: %v", cmd.Name(), err)
		}
	}
}
