package browser

import (
	"net/url"
	"os"
	"path/filepath"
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

func TestFormsAndLinksOfTheSampleFleet(t *testing.T) {
	data := filepath.Join(t.TempDir(), "real")
	server := programs.Serve(t, "--sample-fleet", "--data-dir", data)
	b := open(t, "http://"+server.HTTP)
	b.resize(1400, "light")

	b.visit("/rejections/1", 200, "as it stood then")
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
