package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// scenarioFlags describe the changes that what-if makes to its copy of the fleet.
type scenarioFlags struct {
	add             []string
	addLabels       map[string]string
	remove          []string
	removeSelectors []string
	units           []string
	policies        []string
	policySelector  string
	workloads       workloadFlags
}

func whatIfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "what-if",
		Short: "Try out more or fewer nodes, another kubelet policy, and more workloads",
		Long: `Change a copy of the fleet, then place the pods that the change displaces and any
workloads given. With --buy, say how many nodes of which type would make every pod fit.
Nothing real is changed.

--remove and --policy are drains, and are checked as by 'headroom drain-check'.
--remove-unit and --remove-selector are outages, which nothing blocks.

Exit codes, before anything is bought: 0 every pod fits; 3 no fit, a drain is blocked,
or something would be lost; 4 may fail.`,
		Example: `  headroom what-if --remove-unit rack-7
  headroom what-if --add worker-1=4 -f training.yaml
  headroom what-if --policy topologyManagerPolicy=single-numa-node --policy-selector pool=gpu
  headroom what-if --workload training.yaml=20 --workload serving.yaml=150 --buy`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var f scenarioFlags
	scenario := &headroomv1.Scenario{}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.add, "add", nil, "add empty copies of a node, as `NODE=COUNT`; repeatable")
	flags.StringToStringVar(&f.addLabels, "add-label", nil, "give the nodes that --add creates this label, as `KEY=VALUE`; repeatable")
	flags.StringSliceVar(&f.remove, "remove", nil, "drain and remove these `nodes`, separated by commas")
	flags.StringArrayVar(&f.removeSelectors, "remove-selector", nil, "simulate an outage of the nodes that match this label `selector`; repeatable")
	flags.StringArrayVar(&f.units, "remove-unit", nil, "simulate an outage of the topology unit, such as a rack, with this `name` or path; repeatable")
	flags.StringArrayVar(&f.policies, "policy", nil, "drain nodes and change a setting of their kubelets, as `SETTING=VALUE`; repeatable")
	flags.StringVar(&f.policySelector, "policy-selector", "", "apply --policy only to the nodes that match this label `selector`")
	flags.BoolVar(&scenario.Buy, "buy", false, "if some pods do not fit, find the nodes to buy")
	flags.StringSliceVar(&scenario.BuyLike, "buy-like", nil, "buy only the types of these `nodes`, separated by commas; implies --buy")
	scenario.Permissions = registerDrainPermissions(flags)
	q := newQuery(cmd, func(q *query, _ []string) error {
		notes, err := f.fill(scenario, cmd, q)
		if err != nil {
			return cli.BadInput(err)
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		outcome, err := fleet.WhatIf(cmd.Context(), scenario)
		if err != nil {
			return err
		}
		outcome.Warnings = slices.Concat(notes, outcome.GetWarnings())
		err = q.print(cmd, outcome, func(style render.Style) string { return style.Outcome(outcome) })
		if err != nil {
			return err
		}
		// An older server gives only the advice's verdict.
		return exitFor(cmp.Or(outcome.GetVerdict(), outcome.GetAdvice().GetVerdict()))
	})
	f.workloads.register(cmd, q)
	for _, name := range []string{"add", "remove", "buy-like"} {
		completeFlag(cmd, name, q.completion(nodeNames))
	}
	return cmd
}

// splitCount splits NAME=COUNT, where the count is 1 if left out.
func splitCount(flag, text string) (string, int32, error) {
	at := strings.LastIndex(text, "=")
	if at < 0 {
		return text, 1, nil
	}
	count, err := strconv.ParseInt(text[at+1:], 10, 32)
	inRange := count >= 1 && count <= 100_000
	if err != nil || !inRange {
		return "", 0, fmt.Errorf("--%s: the count in %q is not a number from 1 to 100000", flag, text)
	}
	return text[:at], int32(count), nil
}

func (f *scenarioFlags) fill(s *headroomv1.Scenario, cmd *cobra.Command, q *query) (notes []string, err error) {
	for _, text := range f.add {
		addition := &headroomv1.NodeAddition{Labels: f.addLabels}
		addition.Like, addition.Count, err = splitCount("add", text)
		if err != nil {
			return nil, err
		}
		s.Add = append(s.Add, addition)
	}
	if f.remove != nil {
		s.Remove = append(s.Remove, &headroomv1.NodeSelection{Names: f.remove})
	}
	for _, selector := range f.removeSelectors {
		s.Remove = append(s.Remove, &headroomv1.NodeSelection{LabelSelector: selector})
	}
	for _, unit := range f.units {
		s.Remove = append(s.Remove, &headroomv1.NodeSelection{Unit: unit})
	}
	if f.policies != nil {
		policy, err := policyOf(f.policies)
		if err != nil {
			return nil, err
		}
		s.Policies = []*headroomv1.PolicyChange{{Policy: policy, Nodes: &headroomv1.NodeSelection{LabelSelector: f.policySelector}}}
	}
	s.Workload, notes, err = f.workloads.build(cmd, q)
	if err != nil {
		return nil, err
	}
	s.Buy = s.GetBuy() || len(s.GetBuyLike()) > 0

	selectorWithoutPolicy := f.policySelector != "" && f.policies == nil
	labelsWithoutNodes := len(f.addLabels) > 0 && f.add == nil
	if selectorWithoutPolicy || labelsWithoutNodes {
		return nil, errors.New("--policy-selector needs --policy, and --add-label needs --add")
	}
	changesNodes := len(s.GetAdd()) > 0 || len(s.GetRemove()) > 0 || len(s.GetPolicies()) > 0
	if !changesNodes && s.GetWorkload() == nil {
		return nil, errors.New("give something to try, such as --remove-unit RACK, --add NODE=4 or -f FILE")
	}
	return notes, nil
}

// policyOf parses the values of --policy. Settings have the names that they have in a kubelet's config file.
func policyOf(settings []string) (*headroomv1.KubeletPolicy, error) {
	policy := &headroomv1.KubeletPolicy{TopologyManagerOptions: map[string]string{}, CpuManagerOptions: map[string]string{}}
	fields := map[string]*string{
		"topologyManagerPolicy": &policy.TopologyManagerPolicy,
		"topologyManagerScope":  &policy.TopologyManagerScope,
		"cpuManagerPolicy":      &policy.CpuManagerPolicy,
		"memoryManagerPolicy":   &policy.MemoryManagerPolicy,
	}
	options := map[string]map[string]string{
		"topologyManagerPolicyOptions": policy.TopologyManagerOptions,
		"cpuManagerPolicyOptions":      policy.CpuManagerOptions,
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		group, option, _ := strings.Cut(name, ".")
		isOption := option != "" && options[group] != nil
		switch {
		case value != "" && fields[name] != nil:
			*fields[name] = value
		case value != "" && isOption:
			options[group][option] = value
		default:
			return nil, fmt.Errorf("--policy: %q is not SETTING=VALUE for topologyManagerPolicy, topologyManagerScope, cpuManagerPolicy, "+
				"memoryManagerPolicy, topologyManagerPolicyOptions.NAME or cpuManagerPolicyOptions.NAME", setting)
		}
	}
	return policy, nil
}
