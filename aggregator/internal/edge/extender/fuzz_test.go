package extender

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

// The shortcuts that read and write node names must agree with encoding/json.
func FuzzArgs(f *testing.F) {
	const pod = `{"Pod":{"metadata":{"name":"p"},"spec":{"containers":[{"name":"a","resources":{"limits":{"cpu":"2"}}}]}},`
	examples := []string{pod + `"Nodes":null,"NodeNames":["a","b1"]}`, pod + `"Nodes":{"items":[{"metadata":{"name":"ü\n","labels":{"a":"b"}}}]}}`}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, body string) {
		args, err := decodeArgs([]byte(body))
		if err != nil {
			return
		}
		var call struct{ NodeNames *[]string }
		if err := json.Unmarshal([]byte(body), &call); err != nil || call.NodeNames != nil && !slices.Equal(*call.NodeNames, args.names) {
			t.Fatalf("got %q, and from encoding/json %v, %v", args.names, call.NodeNames, err)
		}
		for _, name := range args.names {
			var again string
			if err := json.Unmarshal(appendJSONString(nil, name), &again); err != nil || again != name {
				t.Fatalf("%q reads back as %q, %v", name, again, err)
			}
		}
	})
}
