package browser

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: app
          resources: {limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 2}}
`

func TestEveryPageOfTheSampleFleet(t *testing.T) {
	data := filepath.Join(t.TempDir(), "real")
	server := programs.Serve(t, "--sample-fleet", "--data-dir", data)
	b := open(t, "http://"+server.HTTP)
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"wide", "light", 1400}, {"narrow", "dark", 390}} {
		b.resize(look.width, look.scheme)
		for _, p := range []struct{ name, path, want string }{
			{"fleet", "/", "sample-cpu-17"},
			{"rack", "/?unit=block-1%2Frack-02", "unhealthy device"},
			{"node", "/nodes/sample-h100-03", "drift:"},
			{"stale", "/nodes/sample-cpu-17", "last reported"},
			{"failed", "/nodes/sample-mem-05", "permission denied"},
			{"past", "/nodes/sample-h100-03?at=20d", "as it stood at"},
			{"classes", "/classes", "gpu.large"},
			{"class", "/classes/nvidia.com/gpu", "the last four weeks"},
			{"advice", "/advice?cpus=8&memory=32Gi&class=gpu.large&devices=2&count=2&gang=on", "2 placed"},
			{"refusal", "/advice?cpus=40&memory=32Gi&class=gpu.inference&devices=2", "nodes that refuse"},
			{"pending", "/pending", "Job/pretrain"},
			{"drain", "/drain?unit=rack-06", "would stop"},
			{"batches", "/drain?selector=node.kubernetes.io%2Finstance-type%3Dl4&how=batches", "put it back in service"},
			{"make-room", "/make-room?cpus=40&memory=768Gi&class=gpu.large&devices=4&count=2", "after these moves"},
			{"consolidate", "/make-room?level=&empty=2", "these moves empty"},
			{"holds", "/holds", "sample-evaluation"},
			{"hold", "/holds/sample-evaluation", "placements"},
			{"rejections", "/rejections", "TopologyAffinityError"},
			{"rejection", "/rejections/1", "as it stood then"},
			{"series", "/history?days=28", "latest:"},
			{"owners", "/history/owners?namespace=research", "still has it"},
			{"changes", "/history/changes?since=4d", "unhealthy"},
			{"report", "/report", "runs out between"},
		} {
			b.visit(p.path, 200, p.want)
			if !strings.Contains(evaluate[string](b, `document.querySelector('.ribbon').innerText + document.title`), "(sample)") {
				t.Errorf("%s is not labelled as a sample", p.path)
			}
			b.shoot(p.name + "-" + look.name)
		}
	}
	b.resize(1400, "light")

	b.visit("/advice", 200, "paste a manifest")
	b.fill("#paste textarea", deployment)
	b.click("#paste button", "2 placed")
	if drawn := evaluate[int](b, `document.querySelectorAll('.cores .new').length`); drawn != 16 {
		t.Errorf("%d CPUs are drawn for two pods of 8", drawn)
	}
	b.click("#answer a", "trainer")
	b.fill("#short [name=at]", evaluate[string](b, `new Date(Date.now() - 864e6).toISOString().slice(0, 16)`))
	b.click("#short button", "as the fleet stood at")

	b.visit("/", 200, "needs attention")
	b.arrive(200, "nodes 1 to 9 of 9", chromedp.SendKeys(chromedp.CSS("[name=q]"), "L4-0"+kb.Enter))
	b.arrive(200, "NUMA node 1", chromedp.SendKeys(chromedp.CSS(".tiles a"), kb.Enter))
	b.click("button[value=dark]", "NUMA node 1")
	if colour := evaluate[string](b, `getComputedStyle(document.body).backgroundColor`); colour != "rgb(15, 19, 25)" {
		t.Errorf("the dark theme's page is %s", colour)
	}
	b.visit("/nodes/none", 404, "check the name")
	b.visit("/nodes/sample-h100-03?at=2001-01-01", 400, "history begins at")
	b.visit("/?labels=a%3D%28", 400, "correct it")
	b.visit("/advice?cpus=lots", 400, "lots")
	b.visit("/no/such/page", 404, "no such page")

	report := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(report, []byte(programs.Run(t, nil, "headroom", "report", "-o", "html", "--server", server.HTTP).Stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	b.arrive(200, "this data is made up", chromedp.Navigate("file://"+report))
	b.shoot("report-file")
	if evaluate[string](b, `getComputedStyle(document.querySelector('.chart .allocated')).fill`) != "rgb(0, 114, 178)" {
		t.Error("the report's own file has no styles")
	}
	if _, err := os.Stat(data); err == nil {
		t.Error("the sample fleet has touched the real data folder")
	}
}

func TestSignInAndNamesThatLookLikeMarkup(t *testing.T) {
	const name = `<img src=x onerror=alert(1)>"'`
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	if err := os.WriteFile(tokens, []byte(`tokens: [{name: ann, role: reader, token: a-readers-long-token}, {name: "*", role: node, token: every-nodes-token}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := programs.Serve(t, "--data-dir", t.TempDir(), "--token-file", tokens)
	b := open(t, "http://"+server.HTTP)
	b.visit("/classes", 200, "paste a token")
	b.shoot("sign-in")
	b.arrive(401, "was not accepted", chromedp.SendKeys(chromedp.CSS("[name=token]"), "wrong"+kb.Enter))
	b.arrive(200, "no classes yet", chromedp.SendKeys(chromedp.CSS("[name=token]"), "a-readers-long-token"+kb.Enter))
	for path, want := range map[string]string{"/": "no nodes yet", "/pending": "nothing is known", "/drain": "label selector", "/make-room": "for a pod", "/holds": "no holds", "/rejections": "none recorded", "/history": "no history", "/report": "no nodes"} {
		b.visit(path, 200, want)
	}

	node := synthetic.New(0, 0)
	node.Step(5)
	s := node.Snapshot
	s.Name, s.Labels[name], s.Pods[0].Name, s.Pods[0].Namespace, s.Devices[0].Attributes["model"] = name, name, name, name, name
	s.Sources[0].State = headroomv1.SourceState_SOURCE_STATE_FAILED
	s.Sources[0].Message = name
	stream, err := headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC)).Report(programs.WithToken(t.Context(), "every-nodes-token"))
	if err == nil {
		err = stream.Send(&headroomv1.ReportRequest{Node: name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: s})
	}
	if _, refusal := stream.Recv(); err != nil || refusal != nil {
		t.Fatal(err, refusal)
	}
	for _, path := range []string{"/", "/nodes/" + url.PathEscape(name), "/history/owners", "/classes/" + synthetic.GPU, "/advice?cpus=2&memory=1Gi", "/?q=" + url.QueryEscape(name)} {
		b.visit(path, 200, name)
		if evaluate[int](b, `document.images.length`) != 1 {
			t.Errorf("%s has made an image of a name", path)
		}
	}
	b.click("[action='/sign-out'] button", "paste a token")
	b.visit("/sign-in?next=//example.com/x", 200, "paste a token")
	b.arrive(200, "needs attention", chromedp.SendKeys(chromedp.CSS("[name=token]"), "a-readers-long-token"+kb.Enter))
}
