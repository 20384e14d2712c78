package exporter

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGzipHandler(t *testing.T) {
	// The cases share one handler, and so one compressor.
	handler := newGzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "metrics for "+r.Header.Get("Accept-Encoding"))
	}))
	for accepted, wantEncoding := range map[string]string{
		"":                           "",
		"identity":                   "",
		"zstd":                       "",
		"gzip;q=0":                   "",
		"*, gzip;q=0":                "",
		"gzip":                       "gzip",
		"GZIP":                       "gzip",
		"*":                          "gzip",
		"deflate, gzip, br":          "gzip",
		"gzip; q=1.0,identity;q=0.3": "gzip",
	} {
		t.Run(accepted, func(t *testing.T) {
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept-Encoding", accepted)
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)

			if got := response.Header().Get("Content-Encoding"); got != wantEncoding {
				t.Fatalf("the encoding is %q, want %q", got, wantEncoding)
			}
			var body io.Reader = response.Body
			if wantEncoding == "gzip" {
				decompressed, err := gzip.NewReader(body)
				must(t, err)
				body = decompressed
			}
			text, err := io.ReadAll(body)
			must(t, err)
			if want := "metrics for " + accepted; string(text) != want {
				t.Errorf("got %q, want %q", text, want)
			}
		})
	}
}
