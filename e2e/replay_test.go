package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestCLIReplaysATrace(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
	for name, content := range map[string]string{
		"nodes.csv": "sn,cpu_milli,memory_mib,gpu,model\ngpus,16000,1024,2,T4\nplain,32000,1024,0,\n",
		"pods.csv":  header + "a,8000,1,1,1000\nbatch,8000,1,0,0\nb,8000,1,1,500\n",
		"bad.csv":   header + "a,8 cores,1,1,1000\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"--pods pods.csv", 0, `(?s)3 pods on 2 nodes.*\npack +2 +1 +1 +33.33% +50.00%.*\nspread.*\nleast-numa.*\nleast-fragmentation +3 +0 +2 +50.00% +75.00%`},
		{"--pods pods.csv --strategy least-fragmentation -o json", 0, `(?s)"pod": "b",.*"node": "gpus",.*"id": "1"`},
		{"--pods pods.csv --strategy pack,spread -o json", 0, `(?s)"placements": \[\],.*STRATEGY_PACK.*STRATEGY_SPREAD`},
		{"--pods bad.csv", 2, `bad.csv: row 2, column cpu_milli: "8 cores"`},
		{"--pods nodes.csv", 2, "nodes.csv: row 1: the header lacks name, num_gpu, gpu_milli"},
		{"--pods missing.csv", 2, "missing.csv: no such file"},
		{"--pods pods.csv --strategy tight", 2, "least-fragmentation, least-numa, pack or spread"},
		{"", 2, "give a trace"},
	} {
		got := runCLI(t, "replay --nodes nodes.csv "+c.args)
		// Without a terminal there is no progress bar.
		if got.Code != c.code || c.code == 0 && got.Stderr != "" || !regexp.MustCompile(c.want).MatchString(got.Stdout+got.Stderr) {
			t.Errorf("%s: got %+v, want exit %d and %s", c.args, got, c.code, c.want)
		}
	}
}
