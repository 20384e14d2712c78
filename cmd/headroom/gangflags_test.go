package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func requestOf(t *testing.T, text string) *headroomv1.PlacementRequest {
	t.Helper()
	request := &headroomv1.PlacementRequest{}
	if err := prototext.Unmarshal([]byte("options {} "+text), request); err != nil {
		t.Fatal(err)
	}
	return request
}

func overridden(t *testing.T, file, args string) (*headroomv1.PlacementRequest, error) {
	t.Helper()
	var f requestFlags
	cmd := &cobra.Command{}
	request := requestOf(t, file)
	f.registerRanking(cmd, &query{})
	if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return request, f.override(request, cmd.Flags().Changed)
}

func TestGangFlags(t *testing.T) {
	const named = `gangs {workers {count: 2} leader {} member_names: ["l", "a", "b"] required_level: "rack" running {node: "old"}}`
	for _, c := range []struct{ file, args, want string }{
		{`pods {}`, "--count 3", `pods {count: 3}`},
		{`pods {count: 2}`, "--gang", `gangs {workers {count: 2}}`},
		{`pods {every_node: true}`, "--gang --count 4", `gangs {workers {count: 4}}`},
		{
			`pods {}`, "--topology t --require-level a --prefer-level b --max-latency 2us --min-bandwidth 1Gbps",
			`gangs {workers {} topology: "t" required_level: "a" preferred_level: "b" max_latency: "2us" min_bandwidth: "1Gbps"}`,
		},
		{`pods {count: 3}`, "--running 0=a,2=b", `gangs {workers {count: 3} running {node: "a"} running {rank: 2 node: "b"}}`},
		{named, "--count 2", named},
		{named, "--count 5 --require-level block --running 1=new", `gangs {workers {count: 5} leader {} required_level: "block" running {rank: 1 node: "new"}}`},
	} {
		got, err := overridden(t, c.file, c.args)
		if diff := cmp.Diff(requestOf(t, c.want), got, protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", c.args, err, diff)
		}
	}
}

func TestBadGangFlags(t *testing.T) {
	for _, c := range []struct{ file, args, want string }{
		{`pods {} pods {}`, "--gang", "the files hold 2"},
		{`pods {every_node: true}`, "--prefer-level rack", "--count"},
		{`gangs {} gangs {}`, "--running 0=a", "2 gangs"},
		{`pods {}`, "--running a", "not RANK=NODE"},
		{`pods {}`, "--running 0=", "not RANK=NODE"},
		{`pods {}`, "--running=-1=a", "not RANK=NODE"},
		{`pods {}`, "--running 4294967296=a", "not RANK=NODE"},
	} {
		if _, err := overridden(t, c.file, c.args); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.args, err, c.want)
		}
	}
}
