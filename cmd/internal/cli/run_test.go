package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
)

func program() *cobra.Command {
	root := &cobra.Command{Use: "prog"}
	address := root.PersistentFlags().String("web.listen-address", "default", "")
	add := func(name string, run func(*cobra.Command) error) *cobra.Command {
		cmd := &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd) }}
		root.AddCommand(cmd)
		return cmd
	}
	add("show", func(cmd *cobra.Command) error { cmd.Print(*address); return nil }).Flags().Int("count", 0, "")
	needy := add("needy", func(*cobra.Command) error { return nil })
	needy.Flags().String("file", "", "")
	_ = needy.MarkFlagRequired("file")
	add("fail", func(*cobra.Command) error { return errors.New("disk full") })
	add("refuse", func(*cobra.Command) error { return fmt.Errorf("pod.yaml: %w", BadInput(errors.New("no kind"))) })
	add("verdict", func(*cobra.Command) error { return Exit(ExitNoFit) })
	add("wait", func(cmd *cobra.Command) error {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
		<-cmd.Context().Done()
		return nil
	})
	logs := add("log", nil)
	newLogger := LogFlags(logs)
	logs.RunE = func(*cobra.Command, []string) error {
		log, err := newLogger()
		if err == nil {
			log.Debug("detail")
		}
		return err
	}
	return root
}

func TestRun(t *testing.T) {
	for name, c := range map[string]struct {
		args, variable, value string
		code                  int
		output                string
	}{
		"default":                 {args: "show", output: "default"},
		"variable":                {args: "show", variable: "HEADROOM_WEB_LISTEN_ADDRESS", value: "env", output: "env"},
		"flag wins":               {args: "show --web.listen-address flag", variable: "HEADROOM_WEB_LISTEN_ADDRESS", value: "env", output: "flag"},
		"bad variable":            {args: "show", variable: "HEADROOM_COUNT", value: "x", code: 2, output: "prog: HEADROOM_COUNT: invalid argument"},
		"required flag":           {args: "needy", code: 2, output: `"file" not set`},
		"required from variable":  {args: "needy", variable: "HEADROOM_FILE", value: "f"},
		"version variable":        {variable: "HEADROOM_VERSION", value: "v9", output: "Usage:"},
		"version":                 {args: "--version", output: "prog " + Version() + "\n"},
		"unknown flag":            {args: "show --nope", code: 2, output: "prog: unknown flag: --nope (see 'prog show --help')\n"},
		"stray argument":          {args: "show extra", code: 2, output: `"extra"`},
		"misspelt command":        {args: "shwo", code: 2, output: `did you mean "show"?`},
		"value of a switch":       {args: "false", code: 2, output: "--flag=false"},
		"unknown shell":           {args: "completion csh", code: 2, output: `"csh"`},
		"completion":              {args: "completion bash", output: "bash completion"},
		"help for a command":      {args: "help show", output: "--count"},
		"failure":                 {args: "fail", code: 1, output: "prog: disk full\n"},
		"wrapped bad input":       {args: "refuse", code: 2, output: "prog: pod.yaml: no kind\n"},
		"silent exit":             {args: "verdict", code: 3},
		"signal cancels":          {args: "wait"},
		"quiet by default":        {args: "log"},
		"level and format of log": {args: "log --log-level debug --log-format json", output: `"msg":"detail"`},
		"bad level":               {args: "log --log-level loud", code: 2, output: `--log-level: "loud"`},
		"bad format":              {args: "log --log-format xml", code: 2, output: `--log-format: "xml"`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			var output strings.Builder
			root := program()
			root.SetArgs(append([]string{}, strings.Fields(c.args)...))
			root.SetOut(&output)
			root.SetErr(&output)
			code := Run(root)
			got := output.String()
			if code != c.code || !strings.Contains(got, c.output) || c.output == "" && got != "" {
				t.Errorf("exit %d with %q, want %d with %q", code, got, c.code, c.output)
			}
			if code != 0 && strings.Count(got, "\n") > 1 {
				t.Errorf("an error takes more than one line: %q", got)
			}
		})
	}
}
