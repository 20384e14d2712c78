package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
)

const (
	// smallMessageBytes is the size up to which a message needs no reservation. HTTP/2 lets a caller
	// send so much on a stream unasked, so making it wait would save nothing.
	smallMessageBytes = 64 << 10
	// budgetWait is the longest that a message waits for its reservation.
	budgetWait = 10 * time.Second
)

// byteBudget bounds the memory of large messages. Each reserves its size before it is received.
type byteBudget struct {
	what  string
	bytes *semaphore.Weighted
}

func newByteBudget(what string, bytes int64) *byteBudget {
	return &byteBudget{what: what, bytes: semaphore.NewWeighted(bytes)}
}

// reserve waits until the budget has size bytes free, and takes them until release is called. Its error is a gRPC
// status.
func (b *byteBudget) reserve(ctx context.Context, size int64) (release func(), _ error) {
	if size <= smallMessageBytes {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	err := b.bytes.Acquire(ctx, size)
	if err != nil {
		return nil, overloaded(b.what)
	}
	return func() { b.bytes.Release(size) }, nil
}

// reserveParsing waits until a request that has been received may be parsed and answered. Parsing a request of
// many small values can take a hundred times the request's size in memory, so few large requests are parsed at a
// time.
func (l *load) reserveParsing(ctx context.Context, size int64) (release func(), _ error) {
	return l.parsing.reserve(ctx, min(size, parsingBudgetBytes/2))
}

// serveWithinBudget reserves memory for the body of an HTTP request, until the request has been answered.
func (s *Server) serveWithinBudget(w http.ResponseWriter, request *http.Request, r route) {
	size := request.ContentLength
	if size < 0 || size > r.maxBody {
		size = r.maxBody
	}
	if r.role == access.Scheduler {
		release, err := s.load.schedulerCalls.reserve(request.Context(), size)
		if err != nil {
			refuseWith(w, err)
			return
		}
		defer release()
	} else {
		body := &reservingBody{ReadCloser: request.Body, ctx: request.Context(), load: &s.load, size: size}
		defer body.release()
		request.Body = body
	}
	r.handler.ServeHTTP(w, request)
}

// reservingBody is an HTTP body that makes reservations as it is read. It reserves its size once more than
// smallMessageBytes have been read, and reserves parsing once it has been read to the end. A caller that stalls
// early therefore reserves nothing. Neither does an unauthenticated caller, since the UI reads a large body only
// after sign-in. Read returns a failed reservation as a gRPC status.
type reservingBody struct {
	io.ReadCloser
	ctx  context.Context
	load *load
	// size is the body's declared length, or the route's limit.
	size      int64
	bytesRead int64
	// These are nil until their reservations are made.
	releaseBytes, releaseParsing func()
}

func (b *reservingBody) Read(p []byte) (n int, err error) {
	if b.releaseBytes == nil && b.bytesRead > smallMessageBytes {
		b.releaseBytes, err = b.load.requests.reserve(b.ctx, b.size)
		if err != nil {
			return 0, err
		}
	}
	n, readErr := b.ReadCloser.Read(p)
	b.bytesRead += int64(n)
	if readErr == io.EOF && b.releaseParsing == nil {
		b.releaseParsing, err = b.load.reserveParsing(b.ctx, b.bytesRead)
	}
	return n, cmp.Or(err, readErr)
}

func (b *reservingBody) release() {
	if b.releaseParsing != nil {
		b.releaseParsing()
	}
	if b.releaseBytes != nil {
		b.releaseBytes()
	}
}
