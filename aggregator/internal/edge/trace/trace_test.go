package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/edge/replay"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	nodeHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	podHeader  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\n"
	cleanPods  = podHeader + "größe,6000,1024,1,460,T4|Tesla V100|T4,0,90\nb,500,0,0,0,,5,\n"
)

func TestPodsReadAlikeHoweverASpreadsheetSavesThem(t *testing.T) {
	want := []replay.Pod{
		{Arrives: time.Unix(0, 0), Leaves: time.Unix(90, 0), Spec: &headroomv1.PodSpec{
			Name: "größe",
			Containers: []*headroomv1.ContainerSpec{{
				Name: "app", Requests: map[string]string{"cpu": "6000m", "memory": "1024Mi"}, Limits: map[string]string{"class.headroom.dev/gpu": "460m"},
			}},
			NodeAffinity: []*headroomv1.NodeSelectorTerm{{
				MatchExpressions: []*headroomv1.NodeSelectorRequirement{{Key: modelLabel, Operator: "In", Values: []string{"0", "1"}}},
			}},
		}},
		{Arrives: time.Unix(5, 0), Spec: &headroomv1.PodSpec{
			Name: "b", Containers: []*headroomv1.ContainerSpec{{Name: "app", Requests: map[string]string{"cpu": "500m", "memory": "0Mi"}}},
		}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanPods, ",", "\t"))
	for name, file := range map[string]string{
		"clean":           cleanPods,
		"byte-order mark": "\ufeff" + cleanPods,
		"UTF-16 and tabs": utf16,
		"semicolons":      "sep=;\n" + strings.ReplaceAll(strings.ReplaceAll(cleanPods, ",", ";"), "6000", "6000,00"),
		"CRLF":            strings.ReplaceAll(cleanPods, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(cleanPods, "\n", "\r"),
		"blank rows":      strings.ReplaceAll(cleanPods, "\n", "\n\n,,,,,,,\n"),
		"title":           "Pods, 19\" racks\n,,,\n" + cleanPods,
		"row of totals":   cleanPods + "Grand Total:,6500,1024,1,460,,5,90\n",
		"spaces":          strings.ReplaceAll(cleanPods, ",", " , "),
		"case and order": "Deletion Time,QoS,GPU_Spec,NAME,Creation Time,GPU milli,Num GPU,Memory (MiB),CPU-milli\n" +
			"90,LS,\"T4|Tesla V100\",größe,0,460,1,1024.0,6000\n,BE,,b,5,0,0,0,500\n",
	} {
		got, err := new(Reader).Pods(strings.NewReader(file), "pods.csv")
		if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestOnlyARowThatSumsTheOthersIsATotal(t *testing.T) {
	nodes, err := new(Reader).Nodes(strings.NewReader(nodeHeader+"a,2,1,1,\ntwin,2,1,1,\nsum,3,1,1,\nTotal,7,3,3,\n"), "nodes.csv")
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	if diff := cmp.Diff([]string{"a", "twin", "sum"}, names); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestFaultsNameTheirRowAndColumn(t *testing.T) {
	for file, want := range map[string]string{
		"": "t.csv: found no header with the columns name, cpu_milli",
		"Title\nname,cpu,memory_mib,num_gpu,gpu_milli\n":  "row 2: the header lacks cpu_milli",
		"n\x00a\x00m\x00e\x00":                            "UTF-16 without a byte-order mark",
		"Name," + podHeader:                               "row 1, column name: the header has it twice",
		strings.Replace(podHeader, "creation", "made", 1): "row 1, column deletion_time: needs a column creation_time",
		cleanPods + "\nc,lots,1,0,0,,9,\n":                `row 5, column cpu_milli: "lots" is not a whole number`,
		podHeader + "c,12.000,1,0,0,,9,\n":                `row 2, column cpu_milli: "12.000" is not`,
		podHeader + "c,1,-1,0,0,,9,\n":                    `row 2, column memory_mib: "-1" is not`,
		podHeader + "c,1,99999999999999999999,0,0,,9,\n":  "column memory_mib: 99999999999999999999 is past the limit",
		podHeader + "c,1,1\n":                             `column num_gpu: "" is not`,
		podHeader + "c,12,000,1,0,0,,9,10\n":              "row 2: has 9 cells, and the header 8",
		podHeader + ",1,1,0,0,,9,\n":                      "column name: is empty",
		podHeader + "gr\xf6\xdfe,1,1,0,0,,9,\n":           "save the file as CSV UTF-8",
		podHeader + "c,1,1,2,500,,9,\n":                   "column gpu_milli: is 500, but a pod with 2 GPUs",
		podHeader + "c,1,1,0,500,,9,\n":                   "column gpu_milli: is 500 where num_gpu is 0",
		podHeader + "c,1,1,0,0,,9,8\n":                    "column deletion_time: 8 is before its creation_time, 9",
		podHeader + "\"c,1,1,0,0,,9,\nd,1,1,0,0,,9,\n":    "row 2: extraneous or missing \"",
		nodeHeader:                              "has no nodes",
		nodeHeader + "a,1,1,1,T4\na,1,1,1,T4\n": `row 3, column sn: "a" is the node of row 2 too`,
		nodeHeader + "a/b,1,1,1,T4\n":           "row 2, column sn: node name",
		nodeHeader + "a,1,1,20000,T4\n":         "row 2, column gpu: 20000 is past the limit of 16384",
	} {
		_, err := new(Reader).Pods(strings.NewReader(file), "t.csv")
		if strings.HasPrefix(file, nodeHeader) {
			_, err = new(Reader).Nodes(strings.NewReader(file), "t.csv")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}
