package ui

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/headroom/headroom/internal/tlsfiles"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// The token itself is the session, so that any replica can serve it, and taking the token away ends it.
	tokenCookie = "headroom_token"
	themeCookie = "headroom_theme"
	// A browser keeps a cookie of 4,096 bytes.
	maxTokenBytes = 3000
	// maxFormBytes holds the largest manifest in a form's encoding.
	maxFormBytes = 3*8<<20 + 4096
)

func withToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

func signedIn(r *http.Request) context.Context {
	if cookie, err := r.Cookie(tokenCookie); err == nil {
		if token, err := base64.RawURLEncoding.DecodeString(cookie.Value); err == nil {
			return withToken(r.Context(), string(token))
		}
	}
	return r.Context()
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, seconds int) {
	secure := r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}

func smallForm(w http.ResponseWriter, r *http.Request) url.Values {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	_ = r.ParseForm() // What cannot be read is an empty form.
	return r.PostForm
}

// goOn follows a form's next, if that stays on this site.
func goOn(w http.ResponseWriter, r *http.Request, next string) {
	target, err := url.Parse(next)
	if err != nil || target.Scheme+target.Host != "" || !strings.HasPrefix(target.Path, "/") || strings.Contains(target.Path, "//") || strings.Contains(target.Path, `\`) {
		target = &url.URL{Path: "/"}
	}
	http.Redirect(w, r, target.RequestURI(), http.StatusSeeOther)
}

func showSignIn(w http.ResponseWriter, r *http.Request, next string, refusal *fault) {
	v := newVisit(r, "")
	v.Title, v.Data, v.Fault = "Sign in", next, refusal
	v.render(w, "sign-in")
}

func signInPage(w http.ResponseWriter, r *http.Request) {
	showSignIn(w, r, r.URL.Query().Get("next"), nil)
}

func (s *site) signIn(w http.ResponseWriter, r *http.Request) {
	form := smallForm(w, r)
	token, cause := strings.TrimSpace(form.Get("token")), "a token is printable ASCII without spaces, of at most 3,000 characters"
	if tlsfiles.IsToken(token) && len(token) <= maxTokenBytes {
		_, err := s.access.GetCaller(withToken(r.Context(), token), &headroomv1.GetCallerRequest{})
		if err == nil {
			const halfADay = 12 * 60 * 60
			setCookie(w, r, tokenCookie, base64.RawURLEncoding.EncodeToString([]byte(token)), halfADay)
			goOn(w, r, form.Get("next"))
			return
		}
		cause = faultOf(err).Cause
	}
	showSignIn(w, r, form.Get("next"), &fault{http.StatusUnauthorized, "That token was not accepted", cause, "Check that all of it was pasted."})
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, tokenCookie, "", -1)
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}

func setTheme(w http.ResponseWriter, r *http.Request) {
	const aYear = 365 * 24 * 60 * 60
	form := smallForm(w, r)
	setCookie(w, r, themeCookie, map[string]string{"light": "light", "dark": "dark"}[form.Get("theme")], aYear)
	goOn(w, r, form.Get("next"))
}
