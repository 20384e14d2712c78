package objectkind

import (
	"strings"
	"testing"
)

func TestMalformedClusterQueueNamesTheField(t *testing.T) {
	quota := func(fields string) string {
		return "resourceGroups: [{coveredResources: [cpu], flavors: [{name: a, resources: [{" + fields + "}]}]}]"
	}
	for spec, want := range map[string]string{
		"queueingStrategy: FIFO":                               "spec.queueingStrategy: ",
		"resourceGroups: [{coveredResources: [cpu]}]":          "spec.resourceGroups[0].flavors: missing",
		quota("name: cpu"):                                     "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota: missing",
		quota("name: memory, nominalQuota: 1"):                 "spec.resourceGroups[0].flavors[0].resources[0].name: ",
		quota("name: cpu, nominalQuota: 1, lendingLimit: -1"):  "spec.resourceGroups[0].flavors[0].resources[0].lendingLimit: ",
		"namespaceSelector: {matchExpressions: [{key: team}]}": "spec.namespaceSelector: ",
	} {
		_, err := Find("", "ClusterQueue").Convert(decode(t, "ClusterQueue", "{metadata: {name: x}, spec: {"+spec+"}}"))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
