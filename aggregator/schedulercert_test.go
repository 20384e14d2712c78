package aggregator_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/internal/testcert"
	"github.com/headroom/headroom/internal/tlsfiles"
)

// callerWith returns a function that asks the server who the holder of a certificate is, over one connection.
func callerWith(t *testing.T, s *server, authority, pair *testcert.Pair) func() string {
	config, err := tlsfiles.Client(authority.CertFile, pair.CertFile, pair.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	// kube-scheduler shows its certificate whichever authorities the server names.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &config.Certificates[0], nil
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	t.Cleanup(client.CloseIdleConnections)
	return func() string {
		response, err := client.Get("https://" + s.http + "/v1/caller")
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(body)
	}
}

func TestSchedulersCertificateIsTheOnlyOneLetInAndCanBeReplaced(t *testing.T) {
	authority := testcert.Issue(t, nil, "authority")
	own := testcert.Issue(t, authority, "server")
	first := testcert.Issue(t, authority, "scheduler")
	second := testcert.Issue(t, authority, "scheduler")
	access := aggregator.AccessConfig{TLSCertFile: own.CertFile, TLSKeyFile: own.KeyFile, TLSSchedulerCertFile: first.CertFile}
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Access: access})
	asFirst := callerWith(t, s, authority, first)
	asSecond := callerWith(t, s, authority, second)

	if got := asFirst(); !strings.Contains(got, "ROLE_SCHEDULER") {
		t.Errorf("the scheduler's certificate got %s", got)
	}
	if got := asSecond(); strings.HasPrefix(got, "200") {
		t.Errorf("another certificate of the same name and issuer got %s", got)
	}

	if err := os.Rename(second.CertFile, first.CertFile); err != nil {
		t.Fatal(err)
	}
	time.Sleep(1100 * time.Millisecond) // The file is read once a second.
	if got := asFirst(); !strings.HasPrefix(got, "401") {
		t.Errorf("the replaced certificate got %s on its open connection", got)
	}
	if got := asSecond(); !strings.Contains(got, "ROLE_SCHEDULER") {
		t.Errorf("the new certificate got %s", got)
	}

	access.TLSSchedulerCertFile = authority.CertFile
	err := quiet().Serve(t.Context(), aggregator.ServeConfig{Access: access})
	if !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), "must not be an authority") {
		t.Errorf("an authority as the scheduler's certificate got %v", err)
	}
}
