package names

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/utils"
)

func stateOfRunc(t *testing.T) (libcontainer.State, []byte) {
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
	return state, data
}

func TestStateOfRuncNamesTheContainer(t *testing.T) {
	_, data := stateOfRunc(t)
	state, err := decodeState(data)
	if err != nil {
		t.Fatal(err)
	}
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

// Captures are written with runcState, and on macOS they are read with it too.
func TestCapturedFieldsAgreeWithRunc(t *testing.T) {
	original, data := stateOfRunc(t)
	var portable runcState
	if err := json.Unmarshal(data, &portable); err != nil {
		t.Fatal(err)
	}
	want, err := decodeState(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, portable); diff != "" {
		t.Errorf("fields (-runc +ours):\n%s", diff)
	}
	_, annotations := utils.Annotations(original.Config.Labels)
	if diff := cmp.Diff(annotations, portable.annotations()); diff != "" {
		t.Errorf("annotations (-runc +ours):\n%s", diff)
	}
}

func TestFieldOfAnotherType(t *testing.T) {
	const paths = `"cgroup_paths":{"":"/sys/fs/cgroup/db"}`
	for name, test := range map[string]struct {
		state   string
		refused bool
	}{
		"an unused field": {state: `{"id":"db","config":{"cgroups":{"memory_swappiness":-1}},` + paths + `}`},
		"the id":          {state: `{"id":7,` + paths + `}`, refused: true},
		"the labels":      {state: `{"id":"db","config":{"labels":{"a":"b"}},` + paths + `}`, refused: true},
		"the paths":       {state: `{"id":"db","cgroup_paths":"/sys/fs/cgroup/db"}`, refused: true},
	} {
		state, err := decodeState([]byte(test.state))
		if (err != nil) != test.refused {
			t.Errorf("%s: the error is %v", name, err)
		}
		if err == nil && state.running("runc").Cgroup != "db" {
			t.Errorf("%s: the cgroup is lost: %+v", name, state)
		}
	}
}
