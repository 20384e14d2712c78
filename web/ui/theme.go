package ui

import (
	"context"
	"net/http"
	"strings"
)

const themeCookie = "headroom_theme"

// pastedFields are the fields into which users paste files. A page has them in a form with the id "paste".
var pastedFields = []string{"manifest", "nodeTypes"}

// themeChoice is one button of the theme switch.
type themeChoice struct {
	Value, Label string
	// Action is set on a page with a paste form. The button then posts that form to Action, so that its text is kept.
	Action string
}

// knownTheme returns nothing for any theme but light and dark. The browser's own preference then applies.
func knownTheme(theme string) string {
	if theme == "light" || theme == "dark" {
		return theme
	}
	return ""
}

func saveTheme(w http.ResponseWriter, r *http.Request, theme string) {
	const aYear = 365 * 24 * 60 * 60
	setCookie(w, r, themeCookie, knownTheme(theme), aYear)
}

// setTheme serves the theme switch of a page without a paste form.
func setTheme(w http.ResponseWriter, r *http.Request) {
	form := smallForm(w, r)
	saveTheme(w, r, form.Get("theme"))
	redirectWithinSite(w, r, form.Get("next"))
}

// ThemeChoices returns the buttons of the theme switch. The page's body must have been rendered.
func (v *visit) ThemeChoices() []themeChoice {
	choices := []themeChoice{{Label: "Auto"}, {Value: "light", Label: "Light"}, {Value: "dark", Label: "Dark"}}
	// Text from users cannot match, since the template has escaped its quotes.
	if !strings.Contains(string(v.Body), `id="paste"`) {
		return choices
	}
	query := v.request.URL.Query()
	if v.request.Method != http.MethodPost {
		query.Set("unsent", "1")
	}
	for i := range choices {
		query.Set("setTheme", choices[i].Value)
		choices[i].Action = v.Path() + "?" + query.Encode()
	}
	return choices
}

// takeThemeChange applies the theme of a paste form that the theme switch has posted, and removes the switch's
// parameters from the request. It reports whether the user had yet to send the form.
func (v *visit) takeThemeChange(w http.ResponseWriter) (isUnsent bool) {
	if !v.Query.Has("setTheme") {
		return false
	}
	isPost := v.request.Method == http.MethodPost
	if isPost {
		v.Theme = knownTheme(v.Get("setTheme"))
		saveTheme(w, v.request, v.Theme)
	}
	isUnsent = isPost && v.Query.Has("unsent")
	v.Query.Del("setTheme")
	v.Query.Del("unsent")
	v.request.URL.RawQuery = v.Query.Encode()
	return isUnsent
}

// fillWithUnsentText answers only what the page's URL asks, and then puts the posted text back into the paste form.
func (p page) fillWithUnsentText(ctx context.Context, v *visit) (any, error) {
	if err := v.readForm(); err != nil {
		return nil, err
	}
	posted := v.request.PostForm
	v.request = v.request.Clone(ctx)
	v.request.Method = http.MethodGet
	v.request.Form = nil
	v.request.PostForm = nil
	v.Query = v.request.URL.Query()
	data, err := p.fill(ctx, v)
	for _, field := range pastedFields {
		if posted.Get(field) != "" {
			v.Query.Set(field, posted.Get(field))
		}
	}
	return data, err
}
