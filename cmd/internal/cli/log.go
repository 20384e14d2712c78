package cli

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
)

// LogFlags adds --log-level and --log-format to cmd. Once flags are parsed, the
// returned function makes a logger that writes to the command's standard error.
func LogFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	level := cmd.Flags().String("log-level", "info", "least severe `level` to log: debug, info, warn or error")
	format := cmd.Flags().String("log-format", "text", "`format` of log lines: text or json")
	completeWith(cmd, "log-level", "debug", "info", "warn", "error")
	completeWith(cmd, "log-format", "text", "json")

	return func() (*slog.Logger, error) {
		var least slog.Level
		if least.UnmarshalText([]byte(*level)) != nil {
			return nil, BadInput(fmt.Errorf("--log-level: %q is not debug, info, warn or error", *level))
		}
		options := &slog.HandlerOptions{Level: least}
		switch *format {
		case "text":
			return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)), nil
		case "json":
			return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)), nil
		}
		return nil, BadInput(fmt.Errorf("--log-format: %q is not text or json", *format))
	}
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	// Registration fails only for a flag that is missing or already has completions.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
