// Package reference writes the manual's page on a program's commands and flags.
package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// minCommandsToShare is how many commands must have the same flag for the page to describe that flag only once.
const minCommandsToShare = 4

const tableHeader = "\n| Flag | Default | Meaning |\n|---|---|---|\n"

// Page returns Markdown with a section for a command and for each command below it. intro follows the title.
func Page(root *cobra.Command, intro string) string {
	commands := visibleCommands(root)
	uses := map[string]int{}
	for _, cmd := range commands {
		for _, flag := range visibleFlags(cmd) {
			uses[rowOf(flag)]++
		}
	}
	maps.DeleteFunc(uses, func(_ string, count int) bool { return count < minCommandsToShare })

	var page strings.Builder
	fmt.Fprintf(&page, "# `%s`\n\n<!-- Generated from cmd/%[1]s by make docs. -->\n\n%s\n\n| Command | Does |\n|---|---|\n", root.Name(), intro)
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), anchorOf(cmd), cmd.Short)
	}
	for _, cmd := range commands {
		writeCommand(&page, cmd, uses)
	}
	if len(uses) > 0 {
		page.WriteString("\n## Shared flags\n" + tableHeader + strings.Join(slices.Sorted(maps.Keys(uses)), ""))
	}
	return page.String()
}

// anchorOf returns the anchor of a command's section. The page's title has taken that of the program's own name.
func anchorOf(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return cmd.Name() + "-1"
	}
	return strings.ReplaceAll(cmd.CommandPath(), " ", "-")
}

func visibleCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			commands = append(commands, visibleCommands(child)...)
		}
	}
	return commands
}

func visibleFlags(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

// writeCommand describes a command. shared has the rows of the flags that the page describes once for all commands.
func writeCommand(page *strings.Builder, cmd *cobra.Command, shared map[string]int) {
	help := cmd.UseLine() + "\n\n" + cmd.Short
	if cmd.Long != "" {
		help = cmd.UseLine() + "\n\n" + cmd.Long
	}
	if cmd.Example != "" {
		help += "\n\nExamples:\n" + cmd.Example
	}
	fmt.Fprintf(page, "\n## `%s`\n\n```text\n%s\n```\n", cmd.CommandPath(), help)
	var rows, sharedNames []string
	for _, flag := range visibleFlags(cmd) {
		if shared[rowOf(flag)] > 0 {
			sharedNames = append(sharedNames, "`--"+flag.Name+"`")
		} else {
			rows = append(rows, rowOf(flag))
		}
	}
	if rows != nil {
		page.WriteString(tableHeader + strings.Join(rows, ""))
	}
	if sharedNames != nil {
		fmt.Fprintf(page, "\n[Shared flags](#shared-flags): %s.\n", strings.Join(sharedNames, ", "))
	}
}

func rowOf(flag *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(flag)
	name := strings.TrimSpace("--" + flag.Name + " " + argument)
	if flag.Shorthand != "" {
		name += "`, `-" + flag.Shorthand
	}
	var defaultValue string
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		defaultValue = "`" + flag.DefValue + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", name, defaultValue, strings.ReplaceAll(usage, "|", `\|`))
}
