// Package e2e runs the packed plugin as Grafana does, against the built aggregator. 'make test-plugin' builds both.
package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/grpcplugin"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
)

const pluginID = "headroom-capacity-datasource"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plugin is the running backend, with the settings of one data source.
type plugin struct {
	data        pluginv2.DataClient
	diagnostics pluginv2.DiagnosticsClient
	settings    backend.DataSourceInstanceSettings
	period      backend.TimeRange
}

// unpack returns the executable that the zip's plugin.json names.
func unpack(t *testing.T) string {
	archive, err := zip.OpenReader(filepath.Join(os.Getenv("HEADROOM_TEST_PLUGIN_DIR"), pluginID+".zip"))
	if err != nil {
		t.Fatalf("%v (run 'make test-plugin')", err)
	}
	defer archive.Close()
	var meta struct {
		ID, Executable    string
		Backend, Alerting bool
		Info              struct{ Logos struct{ Small string } }
	}
	text := must(fs.ReadFile(archive, pluginID+"/plugin.json"))
	if err := json.Unmarshal(text, &meta); err != nil || meta.ID != pluginID || !meta.Backend || !meta.Alerting || strings.Contains(string(text), "%") {
		t.Fatalf("plugin.json: %v\n%s", err, text)
	}
	must(fs.Stat(archive, pluginID+"/"+meta.Info.Logos.Small))
	must(fs.Stat(archive, pluginID+"/module.js"))
	// CopyFS keeps the execute bits that the zip has.
	dir := t.TempDir()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, pluginID, fmt.Sprintf("%s_%s_%s", meta.Executable, runtime.GOOS, runtime.GOARCH))
}

func launch(t *testing.T) plugin {
	client := goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: goplugin.HandshakeConfig{MagicCookieKey: grpcplugin.MagicCookieKey, MagicCookieValue: grpcplugin.MagicCookieValue},
		VersionedPlugins: map[int]goplugin.PluginSet{
			grpcplugin.ProtocolVersion: {"data": &grpcplugin.DataGRPCPlugin{}, "diagnostics": &grpcplugin.DiagnosticsGRPCPlugin{}},
		},
		Cmd: exec.Command(unpack(t)), AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(),
	})
	t.Cleanup(client.Kill)
	connection := must(client.Client())
	return plugin{
		data:        must(connection.Dispense("data")).(pluginv2.DataClient),
		diagnostics: must(connection.Dispense("diagnostics")).(pluginv2.DiagnosticsClient),
		period:      backend.TimeRange{From: thisHour.Add(-7 * time.Hour), To: thisHour},
	}
}

// at returns another data source. The plugin keeps an instance for each id.
func (p plugin) at(url string, secrets map[string]string) plugin {
	p.settings = backend.DataSourceInstanceSettings{
		ID: time.Now().UnixNano(), URL: url, DecryptedSecureJSONData: secrets,
		JSONData: fmt.Appendf(nil, `{"tlsAuthWithCACert": %t}`, secrets["tlsCACert"] != ""),
	}
	return p
}

func (p plugin) context() backend.PluginContext {
	return backend.PluginContext{PluginID: pluginID, DataSourceInstanceSettings: &p.settings}
}

func (p plugin) health(t *testing.T) (ok bool, message string) {
	reply := must(p.diagnostics.CheckHealth(t.Context(), &pluginv2.CheckHealthRequest{PluginContext: backend.ToProto().PluginContext(p.context())}))
	return reply.GetStatus() == pluginv2.CheckHealthResponse_OK, reply.GetMessage()
}

// ask sends queries in one request, as an alert rule would, and returns the responses by query.
func (p plugin) ask(t *testing.T, queries ...string) backend.Responses {
	request := &backend.QueryDataRequest{PluginContext: p.context(), Headers: map[string]string{"FromAlert": "true"}}
	for _, query := range queries {
		request.Queries = append(request.Queries, backend.DataQuery{RefID: query, JSON: []byte(query), TimeRange: p.period, Interval: time.Second})
	}
	reply := must(p.data.QueryData(t.Context(), backend.ToProto().QueryDataRequest(request)))
	return must(backend.FromProto().QueryDataResponse(reply)).Responses
}

func (p plugin) frames(t *testing.T, query string) data.Frames {
	t.Helper()
	response := p.ask(t, query)[query]
	if response.Error != nil || len(response.Frames) == 0 {
		t.Fatalf("%s: %d frames, %v", query, len(response.Frames), response.Error)
	}
	return response.Frames
}

// lines has one for each field, and for each notice. Times are in hours from this one.
func lines(frames data.Frames) (all []string) {
	for _, frame := range frames {
		for _, field := range frame.Fields {
			line := field.Name
			if len(field.Labels) > 0 {
				line += "{" + field.Labels.String() + "}"
			}
			if field.Config != nil && field.Config.Unit != "" {
				line += " in " + field.Config.Unit
			}
			line += ":"
			for i := range field.Len() {
				line += " " + cell(field.ConcreteAt(i))
			}
			all = append(all, line)
		}
		for _, notice := range frame.Meta.Notices {
			all = append(all, "! "+notice.Text)
		}
	}
	return all
}

func cell(value any, present bool) string {
	if !present {
		return "null"
	}
	switch v := value.(type) {
	case time.Time:
		return fmt.Sprint(v.Sub(thisHour).Hours())
	case float64:
		// A report's age is off by the time it takes to send.
		return fmt.Sprintf("%.2g", v)
	}
	return fmt.Sprint(value)
}
