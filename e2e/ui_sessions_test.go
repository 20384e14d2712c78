package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	annsToken = "anns-token-0123456789"
	bobsToken = "bobs-token-0123456789"
	annsEntry = "- {name: ann, role: admin, token: " + annsToken + "}\n"
	bobsEntry = "- {name: bob, role: reader, token: " + bobsToken + "}\n"
)

// uiReplicas are two aggregators with one database and one token file.
type uiReplicas struct {
	t         *testing.T
	db        *database.Server
	tokenFile string
	a, b      *programs.Server
}

func startUIReplicas(t *testing.T) *uiReplicas {
	r := &uiReplicas{t: t, db: database.Start(t, ""), tokenFile: filepath.Join(t.TempDir(), "tokens.yaml")}
	r.writeTokens(annsEntry + bobsEntry)
	r.a = programs.Serve(t, "--database-url", r.db.URL(), "--token-file", r.tokenFile)
	r.b = programs.Serve(t, "--database-url", r.db.URL(), "--token-file", r.tokenFile)
	return r
}

func (r *uiReplicas) writeTokens(entries string) {
	if err := os.WriteFile(r.tokenFile, []byte("tokens:\n"+entries), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

type uiAnswer struct {
	code    int
	body    string
	cookies []*http.Cookie
}

// send follows no redirect. The headers are pairs of a name and a value.
func (r *uiReplicas) send(server *programs.Server, call string, form url.Values, headers ...string) uiAnswer {
	r.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequest(method, "http://"+server.HTTP+path, strings.NewReader(form.Encode()))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return uiAnswer{response.StatusCode, string(body), response.Cookies()}
}

// signIn returns the cookie as NAME=VALUE.
func (r *uiReplicas) signIn(server *programs.Server, token string) string {
	r.t.Helper()
	answer := r.send(server, "POST /sign-in", url.Values{"token": {token}})
	if answer.code != http.StatusSeeOther || len(answer.cookies) != 1 {
		r.t.Fatalf("signing in: got %+v", answer)
	}
	return answer.cookies[0].Name + "=" + answer.cookies[0].Value
}

// check asks both replicas for a page. A browser that is not signed in is sent elsewhere.
func (r *uiReplicas) check(cookie string, signedIn bool) error {
	want := http.StatusSeeOther
	if signedIn {
		want = http.StatusOK
	}
	for _, server := range []*programs.Server{r.a, r.b} {
		if got := r.send(server, "GET /classes", nil, "Cookie", cookie).code; got != want {
			return fmt.Errorf("%s answers %d, want %d", server.HTTP, got, want)
		}
	}
	return nil
}

func (r *uiReplicas) want(when, cookie string, signedIn bool) {
	r.t.Helper()
	if err := r.check(cookie, signedIn); err != nil {
		r.t.Errorf("%s: %v", when, err)
	}
}

func TestUISessionWorksOnlyForTheUI(t *testing.T) {
	r := startUIReplicas(t)
	cookie := r.signIn(r.a, annsToken)
	r.want("after signing in", cookie, true)
	if r.signIn(r.a, annsToken) == cookie {
		t.Error("two sign-ins gave the same cookie")
	}
	_, secret, _ := strings.Cut(cookie, "=")
	decoded, _ := base64.RawURLEncoding.DecodeString(secret)
	if strings.Contains(secret+string(decoded), annsToken) {
		t.Error("the cookie holds the token")
	}

	for _, call := range []string{"GET /v1/nodes", "GET /v1/report.csv", "POST /v1/objects", "POST /v1/extender/filter", "GET /metrics"} {
		for _, header := range [][]string{{"Cookie", cookie}, {"Authorization", "Bearer " + secret}, {"Grpc-Metadata-Headroom-Session", secret}} {
			if got := r.send(r.b, call, nil, header...).code; got != http.StatusUnauthorized {
				t.Errorf("%s with the session in %s: got %d", call, header[0], got)
			}
		}
	}
	asBob := r.send(r.b, "GET /v1/caller", nil, "Authorization", "Bearer "+bobsToken, "Grpc-Metadata-Headroom-Session", secret)
	if !strings.Contains(asBob.body, `"bob"`) {
		t.Errorf("with Ann's session beside his token, Bob is %s", asBob.body)
	}
	client := headroomv1.NewAccessServiceClient(programs.Dial(t, r.b.GRPC))
	ctx := metadata.AppendToOutgoingContext(programs.WithToken(t.Context(), secret), "headroom-session", secret)
	if _, err := client.GetCaller(ctx, &headroomv1.GetCallerRequest{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("over gRPC: got %v", err)
	}
	if got := r.send(r.b, "POST /sign-in", url.Values{"token": {secret}}, "Cookie", cookie).code; got != http.StatusUnauthorized {
		t.Errorf("a session was used to start another: got %d", got)
	}

	var stored string
	r.db.Scan("SELECT string_agg(s::text, '') FROM ui_sessions s", &stored)
	for _, credential := range []string{secret, annsToken} {
		if strings.Contains(stored, credential) || strings.Contains(stored, fmt.Sprintf("%x", credential)) {
			t.Errorf("Postgres holds a credential: %s", stored)
		}
	}
}

func TestUISessionEndsOnEveryReplica(t *testing.T) {
	r := startUIReplicas(t)
	signedOut := r.signIn(r.a, annsToken)
	kept := r.signIn(r.a, annsToken)
	revoked := r.signIn(r.b, bobsToken)
	r.want("before signing out", signedOut, true)

	r.send(r.b, "POST /sign-out", nil, "Cookie", signedOut)
	r.want("after signing out", signedOut, false)

	r.writeTokens(annsEntry)
	programs.Eventually(t, func() error { return r.check(revoked, false) })
	r.want("after other sessions ended", kept, true)

	r.db.Scan("UPDATE ui_sessions SET expires_at = expires_at - interval '11 hours 59 minutes'")
	r.want("just before 12 hours", kept, true)
	r.db.Scan("UPDATE ui_sessions SET expires_at = expires_at - interval '1 minute'")
	r.want("after 12 hours", kept, false)
}

func TestUISessionsWhilePostgresIsAway(t *testing.T) {
	r := startUIReplicas(t)
	kept := r.signIn(r.a, annsToken)
	signedOutBefore := r.signIn(r.a, annsToken)
	signedOutMeanwhile := r.signIn(r.a, annsToken)
	for _, cookie := range []string{kept, signedOutBefore, signedOutMeanwhile} {
		r.want("at first", cookie, true)
	}
	r.send(r.a, "POST /sign-out", nil, "Cookie", signedOutBefore)
	r.want("after signing out", signedOutBefore, false)

	// Postgres refuses connections but keeps running, as in a network outage.
	otherDatabase := strings.Replace(r.db.URL(), "/postgres?", "/template1?", 1)
	runPostgresTool(t, "psql", "--command", "ALTER DATABASE postgres ALLOW_CONNECTIONS false",
		"--command", "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'postgres'", otherDatabase)
	r.want("a session from before the outage", kept, true)
	r.want("a session that ended before the outage", signedOutBefore, false)
	refused := r.send(r.a, "POST /sign-in", url.Values{"token": {annsToken}})
	if refused.code != http.StatusServiceUnavailable || !strings.Contains(refused.body, "Postgres") {
		t.Errorf("signing in during the outage: got %d", refused.code)
	}
	r.send(r.a, "POST /sign-out", nil, "Cookie", signedOutMeanwhile)
	if got := r.send(r.a, "GET /classes", nil, "Cookie", signedOutMeanwhile).code; got != http.StatusSeeOther {
		t.Errorf("on the replica that took the sign-out: got %d", got)
	}

	runPostgresTool(t, "psql", "--command", "ALTER DATABASE postgres ALLOW_CONNECTIONS true", otherDatabase)
	programs.Eventually(t, func() error { return r.check(signedOutMeanwhile, false) })
	r.want("after the outage", kept, true)

	r.db.Stop(syscall.SIGINT)
	r.want("while Postgres is stopped", kept, true)
	r.db.Restart()
	// A restart looks the same as a restored data folder, so it ends every session.
	programs.Eventually(t, func() error { return r.check(kept, false) })
	r.want("a session from after the restart", r.signIn(r.a, annsToken), true)
}

func TestUISessionStaysEndedWhenItsSignOutIsLost(t *testing.T) {
	for name, backUp := range waysToLoseCommits {
		t.Run(name, func(t *testing.T) {
			r := startUIReplicas(t)
			signedOut := r.signIn(r.a, annsToken)
			loseCommits := backUp(t, r.db)
			r.send(r.a, "POST /sign-out", nil, "Cookie", signedOut)
			r.want("after signing out", signedOut, false)
			loseCommits()

			// The replicas that ran all along may answer from memory, so two new ones are asked.
			r.a = programs.Serve(t, "--database-url", r.db.URL(), "--token-file", r.tokenFile)
			r.b = programs.Serve(t, "--database-url", r.db.URL(), "--token-file", r.tokenFile)
			r.want("after the sign-out was lost", signedOut, false)
			r.want("a new session", r.signIn(r.a, annsToken), true)
		})
	}
}
