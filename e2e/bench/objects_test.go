//go:build bench

package bench

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

const nodeName = "bench"

// serveObjects serves the kubelet's /pods and /configz and the API server's
// Node over TLS, and returns the flags that make an exporter read them.
func (k *kubelet) serveObjects() []string {
	config, err := yaml.YAMLToJSON([]byte(kubeletConfig + "\nmaxPods: 110"))
	k.must(err)
	configz := k.encode(object{"kubeletconfig": json.RawMessage(config)})
	amounts := object{"cpu": "254", "memory": "1022Gi", "pods": "110", gpuResource: "8"}
	node := k.encode(object{
		"kind": "Node", "metadata": object{"name": nodeName, "labels": object{"kubernetes.io/hostname": nodeName}, "managedFields": filler(100)},
		"status": object{"capacity": amounts, "allocatable": amounts, "nodeInfo": object{"kubeletVersion": "v1.34.3"}, "images": filler(100)},
	})
	mux := http.NewServeMux()
	for route, body := range map[string]func() []byte{
		"/pods":                     func() []byte { return *k.podObjects.Load() },
		"/configz":                  func() []byte { return configz },
		"/api/v1/nodes/" + nodeName: func() []byte { return node },
	} {
		mux.HandleFunc("GET "+route, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body()) })
	}
	server := httptest.NewTLSServer(mux)
	k.t.Cleanup(server.Close)
	k.write("credentials", map[string]any{
		"token": "bench", "ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	})
	folder := k.path("credentials")
	return []string{
		"--kubelet-url", server.URL, "--kube-api-url", server.URL,
		"--kube-token-file", filepath.Join(folder, "token"), "--kube-ca-file", filepath.Join(folder, "ca.crt"),
	}
}

func (k *kubelet) publishPodObjects() {
	var items []json.RawMessage
	for _, p := range k.pods {
		if k.podJSON[p] == nil {
			k.podJSON[p] = k.encode(p.object())
		}
		items = append(items, k.podJSON[p])
	}
	k.podObjects.Store(new(k.encode(object{"kind": "PodList", "apiVersion": "v1", "items": items})))
}

// object is about 8 KB, most of it fields that the exporter has no use for.
func (p pod) object() object {
	var specs, statuses []object
	for _, name := range p.containers() {
		specs = append(specs, object{"name": name, "resources": p.resources(name), "env": filler(20)})
		statuses = append(statuses, object{
			"name": name, "containerID": "containerd://" + p.hash(name), "resources": p.resources(name), "volumeMounts": filler(5),
			"state": object{"running": object{"startedAt": "2026-01-01T00:00:00Z"}},
		})
	}
	return object{
		"metadata": object{"name": p.name(), "namespace": p.namespace(), "uid": p.uid(), "managedFields": filler(50)},
		"spec":     object{"nodeName": nodeName, "containers": specs, "volumes": filler(10)},
		"status":   object{"phase": "Running", "qosClass": p.qos(), "containerStatuses": statuses},
	}
}

// filler takes about 75 bytes an entry.
func filler(entries int) []object {
	list := make([]object, entries)
	for i := range list {
		list[i] = object{"name": fmt.Sprint("SETTING_NUMBER_", i), "value": "a value of the length that is usual"}
	}
	return list
}
