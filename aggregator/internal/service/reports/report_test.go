package reports

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// failingStore fails at the first read of a report.
type failingStore struct {
	Store
	err error
}

func (f failingStore) PendingHours(context.Context, time.Time, time.Time) (int, error) {
	return 0, f.err
}

func TestReportCoversOneMomentOnlyIfNoHistoryIsKeptOrAskedFor(t *testing.T) {
	c := servicetest.Cluster(t)
	for name, test := range map[string]struct {
		storeErr error
		since    string
		want     error
	}{
		"no history":              {storeErr: service.ErrRefused},
		"no history for a period": {storeErr: service.ErrRefused, since: "1d ago", want: service.ErrRefused},
		"a store that fails":      {storeErr: errors.New("away"), want: service.ErrUnavailable},
	} {
		s := New(time.Now, c, failingStore{err: test.storeErr}, servicetest.Healthy{}, servicetest.Healthy{})
		got, err := s.GetReport(t.Context(), &headroomv1.GetReportRequest{Since: test.since})
		if !errors.Is(err, test.want) || (len(got.GetResources()) > 0) != (test.want == nil) {
			t.Errorf("%s: got %d resources, %v", name, len(got.GetResources()), err)
		}
	}
}
