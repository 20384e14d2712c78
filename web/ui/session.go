package ui

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/internal/tlsfiles"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// sessionCookie holds the secret of a session, which only these pages accept.
	sessionCookie = "headroom_session"
	// maxFormBytes is enough for a manifest of 8 MiB, which URL encoding can make three times as long.
	maxFormBytes = 3*8<<20 + 4096
)

// signedIn returns a context whose calls to the API are made with the browser's session, if it has one.
func signedIn(r *http.Request) context.Context {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return r.Context()
	}
	return metadata.AppendToOutgoingContext(r.Context(), "headroom-session", cookie.Value)
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, seconds int) {
	secure := r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(w, &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     "/",
		MaxAge:   seconds,
		HttpOnly: true,
		Secure:   secure,
		SameSite: http.SameSiteLaxMode,
	})
}

// smallForm reads a form that anyone may send. It stays below the size for which the server reserves memory.
func smallForm(w http.ResponseWriter, r *http.Request) url.Values {
	r.Body = http.MaxBytesReader(w, r.Body, 48<<10)
	_ = r.ParseForm() // A form that cannot be read is treated as empty.
	return r.PostForm
}

// redirectWithinSite redirects to next, or to the home page if next could lead to another site.
func redirectWithinSite(w http.ResponseWriter, r *http.Request, next string) {
	target, err := url.Parse(next)
	if err != nil || !isLocalPath(target) {
		target = &url.URL{Path: "/"}
	}
	http.Redirect(w, r, target.RequestURI(), http.StatusSeeOther)
}

func isLocalPath(u *url.URL) bool {
	if u.Scheme != "" || u.Host != "" {
		return false
	}
	// Browsers can read a double slash or a backslash as the start of a host name.
	mayNameHost := strings.Contains(u.Path, "//") || strings.Contains(u.Path, `\`)
	return strings.HasPrefix(u.Path, "/") && !mayNameHost
}

func showSignIn(w http.ResponseWriter, r *http.Request, next string, refusal *fault) {
	v := newVisit(r, "")
	v.Title = "Sign in"
	v.Data = next
	v.Fault = refusal
	v.render(w, "sign-in")
}

func signInPage(w http.ResponseWriter, r *http.Request) {
	showSignIn(w, r, r.URL.Query().Get("next"), nil)
}

func (s *site) signIn(w http.ResponseWriter, r *http.Request) {
	form := smallForm(w, r)
	session, err := s.startSession(r.Context(), strings.TrimSpace(form.Get("token")))
	if err != nil {
		showSignIn(w, r, form.Get("next"), faultOf(err))
		return
	}
	s.endSession(r)
	setCookie(w, r, sessionCookie, session.GetSecret(), int(session.GetLifetime().GetSeconds()))
	redirectWithinSite(w, r, form.Get("next"))
}

func (s *site) startSession(ctx context.Context, token string) (*headroomv1.Session, error) {
	if !tlsfiles.IsToken(token) {
		return nil, status.Error(codes.Unauthenticated, "a token is printable ASCII without spaces")
	}
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	return s.sessions.CreateSession(ctx, &headroomv1.CreateSessionRequest{})
}

// endSession ends the session that the browser has, if any.
func (s *site) endSession(r *http.Request) {
	cookie, err := r.Cookie(sessionCookie)
	if err == nil {
		// The call cannot fail: while Postgres is unavailable, the aggregator keeps trying by itself.
		_, _ = s.sessions.DeleteSession(r.Context(), &headroomv1.DeleteSessionRequest{Secret: cookie.Value})
	}
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request) {
	s.endSession(r)
	setCookie(w, r, sessionCookie, "", -1)
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}
