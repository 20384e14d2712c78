package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag's value that must be one of a few words.
type choice struct {
	options []string
	value   string
}

func (c *choice) register(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.Flags().VarP(c, name, shorthand, usage+": "+oneOf(c.options))
	completeFlag(cmd, name, cobra.FixedCompletions(c.options, cobra.ShellCompDirectiveNoFileComp))
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.options, value) {
		return fmt.Errorf("want %s", oneOf(c.options))
	}
	c.value = value
	return nil
}

func oneOf(options []string) string {
	last := len(options) - 1
	return strings.Join(options[:last], ", ") + " or " + options[last]
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	// Registration fails only for a flag that is missing or already has completions.
	_ = cmd.RegisterFlagCompletionFunc(name, complete)
}
