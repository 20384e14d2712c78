package api

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

const (
	// pieceBytes is how much of a large message a caller is allowed to send at a time.
	pieceBytes = 256 << 10
	// A caller loses its reservation if one piece takes pieceTimeout, or the whole message takes messageTimeout.
	pieceTimeout   = 5 * time.Second
	messageTimeout = time.Minute
)

var errSlowSender = status.Error(codes.DeadlineExceeded, "the message arrives too slowly")

// messageReader is the part of gRPC's transport stream that RecvMsg reads from. RecvMsg buffers a whole message
// as soon as it has the header, and gRPC has no hook between the two steps, so receive takes them itself.
// gRPC does not promise these methods. If a new version changes them, every test that makes a call fails.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// receive returns the next message of the gRPC call that ctx belongs to, or io.EOF if there is none.
// It waits for a message without a reservation, so an idle stream costs nothing. A large message stays
// with its sender until the budget has room. After an error the call's handler must return.
func receive(ctx context.Context, budget *byteBudget, checkSize func(int64) error) (data []byte, release func(), _ error) {
	reader, ok := grpc.ServerTransportStreamFromContext(ctx).(messageReader)
	if !ok {
		return nil, nil, status.Error(codes.Internal, "Headroom was built with a version of gRPC that it cannot read messages from")
	}
	size, err := readMessageSize(reader)
	if err != nil {
		return nil, nil, err
	}
	err = checkSize(size)
	if err != nil {
		return nil, nil, err
	}
	if size > smallMessageBytes {
		return receiveLarge(ctx, reader, budget, size)
	}
	data = make([]byte, size)
	return data, func() {}, readInto(reader, data)
}

// readMessageSize reads gRPC's prefix of a message: a flag for compression, and the length.
func readMessageSize(reader messageReader) (int64, error) {
	var prefix [5]byte
	err := reader.ReadMessageHeader(prefix[:])
	if err != nil {
		return 0, err
	}
	if prefix[0] != 0 {
		return 0, status.Error(codes.Unimplemented, "the aggregator takes no compressed messages")
	}
	return int64(binary.BigEndian.Uint32(prefix[1:])), nil
}

func receiveLarge(ctx context.Context, reader messageReader, budget *byteBudget, size int64) (data []byte, release func(), _ error) {
	leave, err := ctx.Value(connectionKey{}).(*gate).enter(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer leave()
	release, err = budget.reserve(ctx, size)
	if err != nil {
		return nil, nil, err
	}
	data = make([]byte, size)
	deadline := time.Now().Add(messageTimeout)
	for piece := range slices.Chunk(data, pieceBytes) {
		err := readWithin(reader, piece, min(pieceTimeout, time.Until(deadline)))
		if err != nil {
			release()
			return nil, nil, err
		}
	}
	return data, release, nil
}

// readWithin fills a buffer, or fails with errSlowSender after the timeout. The read then keeps running in its
// goroutine until the call's handler returns.
func readWithin(reader messageReader, into []byte, timeout time.Duration) error {
	done := make(chan error, 1)
	go func() { done <- readInto(reader, into) }()
	select {
	case err := <-done:
		return err
	case <-time.After(timeout):
		return errSlowSender
	}
}

func readInto(reader messageReader, into []byte) error {
	buffers, err := reader.Read(len(into))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return status.Error(codes.InvalidArgument, "the message is cut short")
	}
	if err != nil {
		return err
	}
	defer buffers.Free()
	buffers.CopyTo(into)
	return nil
}

// connectionKey is the context key of a connection's gate for large messages.
type connectionKey struct{}

// connectionTagger lets each gRPC connection send one large message at a time,
// so that one slow caller cannot reserve a whole budget with many streams.
type connectionTagger struct{}

// TagConn implements stats.Handler. The contexts of the connection's calls come from the one that it returns.
func (connectionTagger) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, newGate("large messages waiting on this connection", 1, maxStreams, budgetWait))
}

// TagRPC implements stats.Handler.
func (connectionTagger) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

// HandleConn implements stats.Handler.
func (connectionTagger) HandleConn(context.Context, stats.ConnStats) {}

// HandleRPC implements stats.Handler.
func (connectionTagger) HandleRPC(context.Context, stats.RPCStats) {}
