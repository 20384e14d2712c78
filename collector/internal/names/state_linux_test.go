package names

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/utils"
)

// writeAndRead encodes a state with runc's own type, and decodes it with ours.
func writeAndRead(t *testing.T) (libcontainer.State, runcState) {
	t.Helper()
	var state libcontainer.State
	state.ID = "db"
	state.CgroupPaths = map[string]string{
		"cpuset": "/sys/fs/cgroup/cpuset/db",
		"memory": "/sys/fs/cgroup/memory/user.slice/db",
	}
	state.Config.Labels = []string{podLabel + "=db-0", namespaceLabel + "=shop", containerLabel + "=postgres", "args=a=b"}
	data, err := json.Marshal(state)
	if err != nil {
		t.Fatal(err)
	}
	var ours runcState
	if err := json.Unmarshal(data, &ours); err != nil {
		t.Fatal(err)
	}
	return state, ours
}

func TestStateOfRuncNamesTheContainer(t *testing.T) {
	_, state := writeAndRead(t)
	want := Running{
		ID:              "db",
		Runtime:         "containerd",
		Name:            "postgres",
		Pod:             Pod{Namespace: "shop", Name: "db-0"},
		Cgroup:          "db",
		ControllerPaths: map[string]string{"memory": "user.slice/db"},
	}
	if diff := cmp.Diff(want, state.running("containerd")); diff != "" {
		t.Error(diff)
	}
}

func TestAnnotationsAgreeWithRunc(t *testing.T) {
	original, state := writeAndRead(t)
	_, annotations := utils.Annotations(original.Config.Labels)
	if diff := cmp.Diff(annotations, state.annotations()); diff != "" {
		t.Errorf("annotations (-runc +ours):\n%s", diff)
	}
}
