package podresources

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/source"
)

// A reply that has a device id for each MiB of eight large GPUs is some 60 MB long. So a reply is never held whole.
// This file copies its encoding field by field, and folds the ids on the way.

// maxKeptBytes limits a reply once its ids are folded.
const maxKeptBytes = 32 << 20

// These are the field numbers on the way from each reply to its lists of devices.
var (
	pathInList        = []protowire.Number{1, 3, 2}
	pathInAllocatable = []protowire.Number{1}
)

// These are the field numbers in a list of devices.
const (
	resourceField protowire.Number = 1
	idField       protowire.Number = 2
	topologyField protowire.Number = 3
)

var errMalformed = errors.New("the reply is not valid protobuf")

// replyReader reads one encoded reply.
type replyReader struct {
	input *bufio.Reader
	// offset counts the bytes that have been read, and kept counts those that are in the result.
	offset, kept int
	field        []byte
}

// readReply decodes a reply of so many bytes. path leads to its lists of devices.
func readReply(input io.Reader, size int, path []protowire.Number, into proto.Message) error {
	r := &replyReader{input: bufio.NewReader(input)}
	folded, err := r.message(size, path)
	if err != nil {
		return err
	}
	return proto.Unmarshal(folded, into)
}

// refold folds the ids of a reply that has been decoded already.
func refold(reply proto.Message, path []protowire.Number) error {
	encoded, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	return readReply(bytes.NewReader(encoded), len(encoded), path, reply)
}

// ReadByte implements io.ByteReader.
func (r *replyReader) ReadByte() (byte, error) {
	r.offset++
	return r.input.ReadByte()
}

// message returns the encoding of the message that ends at an offset, with its ids folded.
func (r *replyReader) message(end int, path []protowire.Number) ([]byte, error) {
	var encoded []byte
	var counter grant.IDCounter
	for r.offset < end {
		tag, err := binary.ReadUvarint(r)
		if err != nil {
			return nil, err
		}
		// The API has only numbers of variable length and fields that start with their length.
		value, err := binary.ReadUvarint(r)
		number, wireType := protowire.DecodeTag(tag)
		switch {
		case err != nil:
		case wireType == protowire.VarintType:
			encoded = protowire.AppendVarint(protowire.AppendVarint(encoded, tag), value)
			err = r.keep(1)
		case wireType != protowire.BytesType || r.offset > end || value > uint64(end-r.offset):
			err = errMalformed
		case number != path[0]:
			encoded, err = r.copyField(encoded, number, int(value))
		case len(path) == 1:
			err = r.readDevices(&counter, int(value))
		default:
			var inner []byte
			inner, err = r.message(r.offset+int(value), path[1:])
			encoded = appendField(encoded, number, inner)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, group := range counter.Groups() {
		devices := encodeDevices(group)
		encoded = appendField(encoded, path[0], devices)
		r.kept += len(devices)
	}
	return encoded, r.keep(1)
}

func (r *replyReader) keep(size int) error {
	r.kept += size
	return source.CheckLimit(r.kept, maxKeptBytes, "bytes of reply")
}

// readField returns the next bytes. They are valid until the next call.
func (r *replyReader) readField(size int) ([]byte, error) {
	if err := source.CheckLimit(size, maxKeptBytes, "bytes of reply"); err != nil {
		return nil, err
	}
	r.field = slices.Grow(r.field[:0], size)[:size]
	r.offset += size
	_, err := io.ReadFull(r.input, r.field)
	return r.field, err
}

func (r *replyReader) copyField(encoded []byte, number protowire.Number, size int) ([]byte, error) {
	field, err := r.readField(size)
	if err != nil {
		return nil, err
	}
	return appendField(encoded, number, field), r.keep(size + 1)
}

func appendField(encoded []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(encoded, number, protowire.BytesType), value)
}

// readDevices gives the ids of one list of devices to a counter. It allocates nothing for an id that is folded.
func (r *replyReader) readDevices(counter *grant.IDCounter, size int) error {
	encoded, err := r.readField(size)
	if err != nil {
		return err
	}
	var resource, topology []byte
	ids := make([][]byte, 0, 1)
	for len(encoded) > 0 {
		number, wireType, length := protowire.ConsumeField(encoded)
		if length < 0 {
			return errMalformed
		}
		_, _, tagLength := protowire.ConsumeTag(encoded)
		value, _ := protowire.ConsumeBytes(encoded[tagLength:length])
		encoded = encoded[length:]
		switch {
		case wireType != protowire.BytesType:
		case number == resourceField:
			resource = value
		case number == idField:
			ids = append(ids, value)
		case number == topologyField:
			topology = value
		}
	}
	for _, id := range ids {
		err = cmp.Or(err, counter.Add(resource, topology, id))
	}
	return err
}

func encodeDevices(group *grant.IDGroup) []byte {
	encoded := appendField(nil, resourceField, []byte(group.Resource))
	for _, id := range group.IDs {
		encoded = appendField(encoded, idField, []byte(id))
	}
	if group.Place != "" {
		encoded = appendField(encoded, topologyField, []byte(group.Place))
	}
	return encoded
}
