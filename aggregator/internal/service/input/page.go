package input

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/service"
)

const (
	defaultPageSize = 500
	maxPageSize     = 5000
)

// ErrPageToken refuses a page token that cannot be read.
var ErrPageToken = service.Mark(service.ErrInvalid, errors.New("pageToken: not the nextPageToken of an earlier page"))

// PageRequest is a request for one page of a list.
type PageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// PageSize returns the size that a request asks for, or the default size.
func PageSize(request PageRequest) (int, error) {
	size := cmp.Or(int(request.GetPageSize()), defaultPageSize)
	if size < 0 || size > maxPageSize {
		return 0, service.Mark(service.ErrInvalid, fmt.Errorf("pageSize: %d is not between 1 and the limit of %d", size, maxPageSize))
	}
	return size, nil
}

// StoredPage reads one page of rows in falling order of their numbers, and returns the token of the next page.
func StoredPage[T any](request PageRequest, number func(T) int64, read func(below int64, limit int) ([]T, error)) ([]T, string, error) {
	size, err := PageSize(request)
	if err != nil {
		return nil, "", err
	}
	below, err := strconv.ParseInt(cmp.Or(request.GetPageToken(), strconv.Itoa(math.MaxInt64)), 10, 64)
	if err != nil {
		return nil, "", ErrPageToken
	}
	rows, err := read(below, size+1)
	if err != nil {
		return nil, "", service.Mark(service.ErrUnavailable, err)
	}
	if len(rows) <= size {
		return rows, "", nil
	}
	return rows[:size], strconv.FormatInt(number(rows[size-1]), 10), nil
}
