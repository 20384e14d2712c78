package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "read the cluster of this kubeconfig `file` once, in place of asking an aggregator")
	flags.StringVar(&f.context, "context", "", "read the cluster of this kubeconfig `context` once, in place of asking an aggregator")
}

func (f *clusterFlags) registerForPlugin(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default as for kubectl)")
	flags.StringVar(&f.context, "context", "", "the kubeconfig `context` (default the current context)")
	flags.StringVar(&f.installedIn, "headroom-namespace", "", "the `namespace` that Headroom is installed in (default: found by its Service)")
}

func (f *clusterFlags) isSet() bool { return f.kubeconfig != "" || f.context != "" }

// load reads the kubeconfig. Unlike client-go's deferred loader, it never falls back to the cluster of the pod that it runs in.
// namespace is empty if the context has none.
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
	return config, files.Contexts[cmp.Or(f.context, files.CurrentContext)].Namespace, nil
}

// addAllNamespacesFlag adds -A to a command that lists the objects of one namespace or of all.
func addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolP("all-namespaces", "A", false, "list the results from all namespaces")
}

// acceptNamespaceFlags adds -n and -A to a command whose objects have no namespace. As in kubectl, the flags change nothing.
func acceptNamespaceFlags(cmd *cobra.Command) {
	const usage = "accepted as in kubectl, but has no effect: the objects of this command have no namespace"
	cmd.Flags().StringP("namespace", "n", "", usage)
	cmd.Flags().BoolP("all-namespaces", "A", false, usage)
}

// settleSource decides between a server and a kubeconfig's cluster when both are named. A flag wins over a variable.
func (q *query) settleSource(flags *pflag.FlagSet) error {
	hasServer := flags.Changed("server")
	// These variables may be meant for a server that runs beside this command, so another source takes precedence.
	if hasServer || len(q.files.paths) > 0 {
		if q.cluster.kubeconfig == os.Getenv("HEADROOM_KUBECONFIG") {
			q.cluster.kubeconfig = ""
		}
		if q.cluster.context == os.Getenv("HEADROOM_CONTEXT") {
			q.cluster.context = ""
		}
	}
	hasServerFlag := hasServer && q.server.address != os.Getenv("HEADROOM_SERVER")
	if hasServerFlag && q.cluster.isSet() {
		return cli.BadInput(errors.New("--server cannot be combined with --context or --kubeconfig; give only one of them"))
	}
	return nil
}

// settleNamespace applies -A. When the question goes to a kubeconfig's cluster, the context's namespace is the default of -n.
func (q *query) settleNamespace(flags *pflag.FlagSet) error {
	if all, _ := flags.GetBool("all-namespaces"); all { // The error says that the command has no -A.
		return flags.Set("namespace", "")
	}
	usesKubeconfig := q.asksInstalledAggregator(flags) || q.cluster.isSet()
	if flags.Lookup("namespace") == nil || flags.Changed("namespace") || !usesKubeconfig {
		return nil
	}

	_, namespace, err := q.cluster.load()
	if err != nil {
		return err
	}
	if isPlugin() {
		namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	if namespace == "" {
		return nil
	}
	return flags.Set("namespace", namespace)
}

// asksInstalledAggregator reports whether the question goes to the aggregator in the kubeconfig's cluster.
func (q *query) asksInstalledAggregator(flags *pflag.FlagSet) bool {
	namesOnlyServer := flags.Changed("server") && !q.cluster.isSet()
	return isPlugin() && len(q.files.paths) == 0 && !namesOnlyServer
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
