// Command dashboards writes Headroom's Grafana dashboards into the Helm chart. Run it with 'go generate ./deploy/dashboards'.
package main

//go:generate go run .

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const chartFiles = "../helm/headroom/files"

func main() {
	files, err := render()
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// render returns each dashboard's JSON by its path.
func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for folder, boards := range map[string][]board{
		"dashboards":        {fleetBoard(), nodeBoard(), devicesBoard(), capacityBoard(), healthBoard()},
		"plugin-dashboards": {historyBoard()},
	} {
		for _, b := range boards {
			built, err := b.builder().Build()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.uid, err)
			}
			text, err := json.MarshalIndent(built, "", "  ")
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.uid, err)
			}
			files[filepath.Join(chartFiles, folder, b.uid+".json")] = append(text, '\n')
		}
	}
	return files, nil
}
