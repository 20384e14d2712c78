// Package cli gives Headroom's programs the same flags, environment variables,
// signal handling and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Run executes root and returns the exit code. A flag that the command line
// leaves out is taken from its HEADROOM_* variable. SIGINT or SIGTERM cancels
// the command's context, and a second one ends the program at once. An error
// that comes before a command's RunE is bad input.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.SilenceErrors = true
	root.SilenceUsage = true
	root.InitDefaultCompletionCmd()
	started := false
	prepare(root, &started)
	addVersionFlag(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errVersionWanted) {
		fmt.Fprintln(root.OutOrStdout(), root.Name(), Version())
		return 0
	}
	exit, hasCode := errors.AsType[*exitError](err)
	switch {
	case hasCode:
		// The command chose the exit code itself.
	case started:
		exit = &exitError{code: ExitFailure, cause: err}
	default:
		err = fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
		exit = &exitError{code: ExitBadInput, cause: err}
	}
	if exit.cause != nil {
		root.PrintErrf("%s: %v\n", root.Name(), err)
	}
	return exit.code
}

var errVersionWanted = errors.New("--version was given")

// addVersionFlag makes root end with errVersionWanted if --version is given. Cobra's own flag would need a template for
// our wording. Go's linker keeps every exported method of a program that executes templates, which costs the exporter
// 3 MiB of resident memory.
func addVersionFlag(root *cobra.Command) {
	wanted := root.Flags().BoolP("version", "v", false, "version for "+root.Name())
	checkArgs := root.Args
	root.Args = func(cmd *cobra.Command, args []string) error {
		if *wanted {
			return errVersionWanted
		}
		return checkArgs(cmd, args)
	}
}

// prepare makes cmd and all below it read the environment, refuse unknown
// subcommands, and set started when their own work begins.
func prepare(cmd *cobra.Command, started *bool) {
	checkArgs := cmd.Args
	if checkArgs == nil {
		checkArgs = cobra.ArbitraryArgs
		if cmd.HasSubCommands() {
			checkArgs = refuseUnknownCommand
		}
	}
	// Args is the first hook that cobra calls after it parses flags.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := BindEnvironment(cmd.Flags()); err != nil {
			return err
		}
		return checkArgs(cmd, args)
	}

	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		// Cobra would answer a misspelt subcommand with help and exit code 0.
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if args[0] == "true" || args[0] == "false" {
		return fmt.Errorf("stray %q; a switch takes its value as --flag=%[1]s", args[0])
	}
	var flagWithoutValue string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		valueIsOptional := flag.Value.Type() != "bool" && flag.NoOptDefVal != ""
		if valueIsOptional && flag.Value.String() == flag.NoOptDefVal {
			flagWithoutValue = flag.Name
		}
	})
	if flagWithoutValue != "" {
		return fmt.Errorf("stray %q; write --%s=%[1]s", args[0], flagWithoutValue)
	}
	cmd.SuggestionsMinimumDistance = 2
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// BindEnvironment sets each flag that the command line left out from its variable.
// For example, --web.listen-address is set from HEADROOM_WEB_LISTEN_ADDRESS.
func BindEnvironment(flags *pflag.FlagSet) error {
	var failure error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || failure != nil {
			return
		}
		// Scripts often set HEADROOM_VERSION for their own purposes.
		if flag.Name == "help" || flag.Name == "version" {
			return
		}
		variable := "HEADROOM_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(flag.Name))
		value := os.Getenv(variable)
		if value == "" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failure = fmt.Errorf("%s: %w", variable, err)
		}
	})
	return failure
}
