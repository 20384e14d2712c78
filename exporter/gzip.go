package exporter

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// gzipHandler compresses the answers of another handler.
//
// promhttp's compression has no setting for its level, and its default takes a third of a scrape's CPU time. It also keeps its
// compressor in a sync.Pool, which the garbage collector empties between scrapes. The package gzhttp does the same, and
// links zstd, which costs resident memory.
type gzipHandler struct {
	next http.Handler
	// idle keeps one compressor between requests, since a compressor takes 800 KiB.
	idle chan *gzip.Writer
}

func newGzipHandler(next http.Handler) *gzipHandler {
	return &gzipHandler{next: next, idle: make(chan *gzip.Writer, 1)}
}

func (h *gzipHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Add("Vary", "Accept-Encoding")
	if !acceptsGzip(r) {
		h.next.ServeHTTP(w, r)
		return
	}
	var compressor *gzip.Writer
	select {
	case compressor = <-h.idle:
		compressor.Reset(w)
	default:
		compressor, _ = gzip.NewWriterLevel(w, gzip.BestSpeed) // Only an invalid level is an error.
	}
	w.Header().Set("Content-Encoding", "gzip")
	h.next.ServeHTTP(gzipResponse{ResponseWriter: w, compressor: compressor}, r)
	_ = compressor.Close() // It fails only if the client has gone.
	select {
	case h.idle <- compressor:
	default:
	}
}

// acceptsGzip reports whether Accept-Encoding has gzip, by name or else as "*", with a weight above 0.
func acceptsGzip(r *http.Request) bool {
	accepted := map[string]bool{}
	for entry := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		coding, parameters, err := mime.ParseMediaType(entry)
		if err != nil {
			continue
		}
		weight, err := strconv.ParseFloat(cmp.Or(parameters["q"], "1"), 64)
		accepted[coding] = err == nil && weight > 0
	}
	if acceptedByName, isNamed := accepted["gzip"]; isNamed {
		return acceptedByName
	}
	return accepted["*"]
}

// gzipResponse sends its body through a compressor.
type gzipResponse struct {
	http.ResponseWriter
	compressor *gzip.Writer
}

func (r gzipResponse) Write(data []byte) (int, error) { return r.compressor.Write(data) }
