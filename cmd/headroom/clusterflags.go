package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom/headroom/cmd/headroom/internal/client"
	"github.com/headroom/headroom/cmd/internal/cli"
)

// pluginName is the file name under which this program is kubectl's plugin.
const pluginName = "kubectl-headroom"

// isPlugin reports whether the program was started under pluginName.
func isPlugin() bool { return strings.HasPrefix(filepath.Base(os.Args[0]), pluginName) }

// clusterFlags choose a cluster as kubectl's flags do.
type clusterFlags struct {
	kubeconfig string
	context    string
	// installedIn is the aggregator's namespace. Only the plugin has its flag.
	installedIn string
}

// register adds the flags of a command that can answer from the Kubernetes API alone.
func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "read the cluster in this `file` once, and ask no server")
	flags.StringVar(&f.context, "context", "", "read the cluster of this kubeconfig `context` once, and ask no server")
}

func (f *clusterFlags) registerForPlugin(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default as for kubectl)")
	flags.StringVar(&f.context, "context", "", "the kubeconfig `context` (default the current one)")
	flags.StringVar(&f.installedIn, "headroom-namespace", "", "the `namespace` that Headroom is installed in (default: found by its Service)")
}

func (f *clusterFlags) isSet() bool { return f.kubeconfig != "" || f.context != "" }

// load reads the kubeconfig. Unlike client-go's deferred loader, it never falls back to the cluster of the pod that it runs in.
func (f *clusterFlags) load() (_ *rest.Config, namespace string, _ error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	files, err := rules.Load()
	if err != nil {
		return nil, "", cli.BadInput(fmt.Errorf("kubeconfig: %w", err))
	}

	chosen := clientcmd.NewNonInteractiveClientConfig(*files, f.context, &clientcmd.ConfigOverrides{}, rules)
	config, err := chosen.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = fmt.Errorf("%s has no current context with a cluster", rules.GetDefaultFilename())
	}
	if err != nil {
		return nil, "", cli.BadInput(fmt.Errorf("kubeconfig: %w", err))
	}
	namespace, _, err = chosen.Namespace()
	return config, namespace, err
}

// addAllNamespacesFlag adds -A to a command that lists the objects of one namespace or of all.
func addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolP("all-namespaces", "A", false, "list those of all namespaces")
}

// settleNamespace applies -A. In the plugin, it also makes the context's namespace the default of -n.
func (q *query) settleNamespace(flags *pflag.FlagSet) error {
	if all, _ := flags.GetBool("all-namespaces"); all { // The error says that the command has no -A.
		return flags.Set("namespace", "")
	}
	if flags.Lookup("namespace") == nil || flags.Changed("namespace") || !q.asksInstalledAggregator(flags) {
		return nil
	}

	_, namespace, err := q.cluster.load()
	if err != nil {
		return err
	}
	return flags.Set("namespace", namespace)
}

// asksInstalledAggregator reports whether the question goes to the aggregator in the kubeconfig's cluster.
func (q *query) asksInstalledAggregator(flags *pflag.FlagSet) bool {
	return isPlugin() && len(q.files.paths) == 0 && !flags.Changed("server")
}

// openInstalled returns the aggregator in the kubeconfig's cluster or, if there is none, one that has read the cluster once.
func (q *query) openInstalled(cmd *cobra.Command) (service, error) {
	config, _, err := q.cluster.load()
	if err != nil {
		return nil, err
	}
	server, err := client.ForCluster(cmd.Context(), config, q.cluster.installedIn)
	switch {
	case errors.Is(err, client.ErrNotInstalled) && q.cluster.installedIn == "":
		cmd.PrintErrf("note: %v; answering from the Kubernetes API alone\n", err)
		return q.openInProcess(cmd, config)
	case err != nil:
		return nil, err
	}
	return server, nil
}
