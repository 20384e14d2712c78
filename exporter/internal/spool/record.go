package spool

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A record's header has the checksum, the length of the body and the time, at these offsets.
const (
	checksumAt = 0
	lengthAt   = 4
	timeAt     = 8
	headBytes  = 16
)

// maxMessage bounds what one record can inflate to.
const maxMessage = 17 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is one state in the spool.
type Record struct {
	// Since is when the state began. It includes the monotonic clock's reading, unless an earlier process wrote
	// the record.
	Since        time.Time
	offset, size int64
	// removed is set when the state no longer waits. Its bytes stay in the file until the later records are gone.
	removed bool
}

// encode returns a whole record, with its header.
func encode(report *headroomv1.ReportRequest, since time.Time) ([]byte, error) {
	message, err := proto.Marshal(report)
	if err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, headBytes))
	// These calls cannot fail: the level is valid, and a buffer accepts every write.
	deflater, _ := flate.NewWriter(buffer, flate.BestSpeed)
	_, _ = deflater.Write(message)
	_ = deflater.Close()
	record := buffer.Bytes()
	binary.LittleEndian.PutUint32(record[lengthAt:], uint32(len(record)-headBytes))
	binary.LittleEndian.PutUint64(record[timeAt:], uint64(since.UnixNano()))
	binary.LittleEndian.PutUint32(record[checksumAt:], crc32.Checksum(record[lengthAt:], castagnoli))
	return record, nil
}

// recordAt returns the record that begins at offset. It returns nil if the record is missing, cut short or damaged.
func recordAt(file io.ReaderAt, offset int64) (*Record, error) {
	head := make([]byte, headBytes)
	if read, _ := file.ReadAt(head, offset); read < headBytes {
		return nil, nil
	}
	size := headBytes + int64(binary.LittleEndian.Uint32(head[lengthAt:]))
	checkedBytes := size - lengthAt
	checksum := crc32.New(castagnoli)
	read, err := io.Copy(checksum, io.NewSectionReader(file, offset+lengthAt, checkedBytes))
	if err != nil {
		return nil, err
	}
	if read != checkedBytes || checksum.Sum32() != binary.LittleEndian.Uint32(head[checksumAt:]) {
		return nil, nil
	}
	since := time.Unix(0, int64(binary.LittleEndian.Uint64(head[timeAt:])))
	return &Record{Since: since, offset: offset, size: size}, nil
}

// decode reads the report in the record's body.
func (r *Record) decode(file io.ReaderAt) (*headroomv1.ReportRequest, error) {
	body := io.NewSectionReader(file, r.offset+headBytes, r.size-headBytes)
	message, err := io.ReadAll(io.LimitReader(flate.NewReader(body), maxMessage))
	if err != nil {
		return nil, err
	}
	report := &headroomv1.ReportRequest{}
	return report, proto.Unmarshal(message, report)
}
