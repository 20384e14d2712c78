package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// spool is a queue of JSON values in a temporary file. The zero value is empty.
type spool struct{ file *os.File }

func (s *spool) isEmpty() bool { return s.file == nil }

func (s *spool) add(value []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "headroom-list-")
		if err != nil {
			return fmt.Errorf("a long list whose kind follows its items needs a temporary file: %w", err)
		}
		s.file = file
		// Without a name, the file goes when the process does, however it ends.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	_, err := s.file.Write(append(slices.Clip(value), '\n'))
	return err
}

// drain calls each with every value, oldest first, and empties the spool.
func (s *spool) drain(each func([]byte) error) error {
	if s.isEmpty() {
		return nil
	}
	defer s.close()
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	values := json.NewDecoder(s.file)
	for {
		var value json.RawMessage
		if err := values.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(value); err != nil {
			return err
		}
	}
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}
