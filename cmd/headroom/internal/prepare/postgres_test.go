package prepare

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headroom/headroom/cmd/headroom/internal/kubeapi"
)

func TestWithoutAHostPathAStorageClassIsNeeded(t *testing.T) {
	noStorageClasses := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	}))
	defer noStorageClasses.Close()
	api, err := kubeapi.New(&rest.Config{Host: noStorageClasses.URL})
	if err != nil {
		t.Fatal(err)
	}

	r := &release{Plan: Plan{Postgres: &PostgresPlan{}}, api: api, log: slog.New(slog.DiscardHandler)}
	err = r.chooseStorage(t.Context(), &corev1.PersistentVolumeClaim{})
	if err == nil || !strings.Contains(err.Error(), "set postgres.storageClass") {
		t.Errorf("got %v, want an error that names the value to set", err)
	}
}
