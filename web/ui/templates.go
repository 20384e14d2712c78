package ui

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/url"
	"strings"

	"github.com/headroom/headroom/internal/figure"
)

//go:embed templates static
var files embed.FS

// reportStyle is the style sheet that is included in a downloaded report.
var reportStyle = func() string {
	base, _ := files.ReadFile("static/base.css") // The file is embedded, so the read cannot fail.
	return string(base)
}()

var reportPolicy = func() string {
	digest := sha256.Sum256([]byte(reportStyle))
	hash := base64.StdEncoding.EncodeToString(digest[:])
	return "default-src 'none'; style-src 'sha256-" + hash + "'; img-src data:; base-uri 'none'; form-action 'none'"
}()

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"reportStyle":     func() template.CSS { return template.CSS(reportStyle) },
	"firstPlacements": firstPlacements,
	"containerRows":   containerRows,
	"adviceAt":        adviceAt,
	"refusedBy":       figure.RefusedBy,
	"hasCapacity":     hasCapacity,
	"firstMoves":      firstMoves,
	"someOf":          someOf,
	"resourceName":    figure.Name,
	"resourceAmount":  figure.Amount,
	"link":            link,
	"classLink":       classLink,
	"podName":         figure.PodName,
	"incidentKind":    incidentKindName,
	"nodeLink":        nodeLink,
	"escape":          url.PathEscape,
	"stamp":           stamp,
	"word":            word,
	"number":          figure.Number,
	"demand":          figure.Demand,
	"age":             figure.Age,
	"count":           count[int32],
	"join":            strings.Join,
	"reportPolicy":    func() string { return reportPolicy },
}).ParseFS(files, "templates/*.html"))
