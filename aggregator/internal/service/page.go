package service

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
)

const (
	defaultPageSize = 500
	maxPageSize     = 5000
)

var errPageToken = Mark(ErrInvalid, errors.New("pageToken: not the nextPageToken of an earlier page"))

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

func pageSize(request pageRequest) (int, error) {
	size := cmp.Or(int(request.GetPageSize()), defaultPageSize)
	if size < 0 || size > maxPageSize {
		return 0, Mark(ErrInvalid, fmt.Errorf("pageSize: %d is not between 1 and the limit of %d", size, maxPageSize))
	}
	return size, nil
}

// storedPage reads one page of rows in falling order of a number, and returns the next one's token.
func storedPage[T any](s *Service, request pageRequest, number func(T) int64, read func(below int64, limit int) ([]T, error)) (_ []T, next string, _ error) {
	size, err := pageSize(request)
	if err != nil {
		return nil, "", err
	}
	below, err := strconv.ParseInt(cmp.Or(request.GetPageToken(), strconv.Itoa(math.MaxInt64)), 10, 64)
	switch {
	case err != nil:
		return nil, "", errPageToken
	case s.store == nil:
		return nil, "", errNoHolds
	case s.checkStore() != nil:
		return nil, "", s.checkStore()
	}
	rows, err := read(below, size+1)
	if len(rows) > size {
		next = strconv.FormatInt(number(rows[size-1]), 10)
		rows = rows[:size]
	}
	return rows, next, Mark(ErrUnavailable, err)
}
