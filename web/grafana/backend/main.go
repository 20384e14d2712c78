// Command backend is the half of Headroom's data source that the Grafana server runs.
package main

import (
	"os"

	"github.com/grafana/grafana-plugin-sdk-go/backend/datasource"
	"github.com/grafana/grafana-plugin-sdk-go/backend/log"
)

// pluginID is also in plugin.json, and in every dashboard that uses the plugin.
const pluginID = "headroom-capacity-datasource"

func main() {
	if err := datasource.Manage(pluginID, newSource, datasource.ManageOpts{}); err != nil {
		log.DefaultLogger.Error("serving the plugin failed", "error", err)
		os.Exit(1)
	}
}
