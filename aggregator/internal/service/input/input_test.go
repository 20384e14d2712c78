package input_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
)

func TestCheckText(t *testing.T) {
	for text, want := range map[string]error{
		"":                       nil,
		"größe":                  nil,
		strings.Repeat("a", 253): nil,
		strings.Repeat("a", 254): service.ErrInvalid,
		"a\x00b":                 service.ErrInvalid,
		"a\nb":                   service.ErrInvalid,
	} {
		if err := input.CheckText("node", text); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}

func TestTimeIsInUTCUnlessItHasAnOffset(t *testing.T) {
	now := time.Date(2026, 3, 10, 1, 0, 0, 1500, time.FixedZone("east", 2*3600))
	absent := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"":                          "2020-01-01T00:00:00Z",
		"now":                       "2026-03-09T23:00:00.000001Z",
		"today":                     "2026-03-09T00:00:00Z",
		"2026-03-01 14:00":          "2026-03-01T14:00:00Z",
		"2026-03-01T14:00:00+02:00": "2026-03-01T12:00:00Z",
	} {
		parsed, err := input.Time("since", text, now, absent)
		got := parsed.UTC().Format(time.RFC3339Nano)
		if err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	_, err := input.Time("since", "soon", now, absent)
	if !errors.Is(err, service.ErrInvalid) || !strings.HasPrefix(err.Error(), "since: ") {
		t.Errorf("a bad time gives %v, which should be invalid input and name its field", err)
	}
	if got := input.Stamp(now); got != "2026-03-09T23:00:00Z" {
		t.Errorf("the stamp is %s", got)
	}
}

type pageRequest struct {
	size  int32
	token string
}

func (r pageRequest) GetPageSize() int32   { return r.size }
func (r pageRequest) GetPageToken() string { return r.token }

func TestPageSize(t *testing.T) {
	for asked, want := range map[int32]int{0: 500, 1: 1, 5000: 5000} {
		got, err := input.PageSize(pageRequest{size: asked})
		if err != nil || got != want {
			t.Errorf("%d: got %d, %v; want %d", asked, got, err, want)
		}
	}
}

func TestStoredPage(t *testing.T) {
	for name, test := range map[string]struct {
		request   pageRequest
		readErr   error
		want      []int64
		wantToken string
		wantErr   error
	}{
		"the first page":        {request: pageRequest{size: 2}, want: []int64{40, 30}, wantToken: "30"},
		"a full last page":      {request: pageRequest{size: 2, token: "30"}, want: []int64{20, 10}},
		"a negative size":       {request: pageRequest{size: -1}, wantErr: service.ErrInvalid},
		"a size past the limit": {request: pageRequest{size: 5001}, wantErr: service.ErrInvalid},
		"a made-up token":       {request: pageRequest{token: "next"}, wantErr: input.ErrPageToken},
		"a store that fails":    {readErr: errors.New("away"), wantErr: service.ErrUnavailable},
	} {
		read := func(below int64, limit int) (rows []int64, _ error) {
			for _, row := range []int64{40, 30, 20, 10} {
				if row < below && len(rows) < limit {
					rows = append(rows, row)
				}
			}
			return rows, test.readErr
		}
		got, token, err := input.StoredPage(test.request, func(row int64) int64 { return row }, read)
		if !errors.Is(err, test.wantErr) || token != test.wantToken {
			t.Errorf("%s: got the token %q and %v, want %q and %v", name, token, err, test.wantToken, test.wantErr)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
