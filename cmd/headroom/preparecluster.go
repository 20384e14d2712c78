package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/cmd/headroom/internal/kubeapi"
	"github.com/headroom/headroom/cmd/headroom/internal/prepare"
	"github.com/headroom/headroom/cmd/internal/cli"
)

// prepareClusterCommand is run only by the chart's hook, so the help leaves it out.
func prepareClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "prepare-cluster",
		Short:  "Create the credentials and the volume that a release of the Helm chart lacks",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	planText := cmd.Flags().String("plan", "", "what the release needs, as `JSON`")
	node := cmd.Flags().String("node-name", "", "`name` of the node that this command runs on")
	newLogger := cli.LogFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := newLogger()
		if err != nil {
			return err
		}
		plan := prepare.Plan{Node: *node}
		if err := yaml.UnmarshalStrict([]byte(*planText), &plan); err != nil {
			return cli.BadInput(fmt.Errorf("--plan: %w", err))
		}

		config, err := rest.InClusterConfig()
		if err != nil {
			return err
		}
		api, err := kubeapi.New(config)
		if err != nil {
			return err
		}
		return prepare.Run(cmd.Context(), api, plan, log)
	}
	return cmd
}
