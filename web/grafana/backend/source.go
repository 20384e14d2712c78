package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/instancemgmt"
)

// source is one data source. Grafana makes another when its settings change.
type source struct {
	client *client
	// badSettings is returned for each query. If newSource returned this error, Grafana would show it as a fault of the plugin.
	badSettings error
}

// The SDK looks for these interfaces at run time, and would silently ignore a method with the wrong signature.
var (
	_ backend.CheckHealthHandler    = (*source)(nil)
	_ backend.QueryDataHandler      = (*source)(nil)
	_ instancemgmt.InstanceDisposer = (*source)(nil)
)

func newSource(ctx context.Context, settings backend.DataSourceInstanceSettings) (instancemgmt.Instance, error) {
	c, err := newClient(ctx, settings)
	return &source{c, err}, nil
}

// Dispose closes the connections of a data source that has been replaced.
func (s *source) Dispose() {
	if s.client != nil {
		s.client.http.CloseIdleConnections()
	}
}

// CheckHealth answers "Save & test".
func (s *source) CheckHealth(ctx context.Context, _ *backend.CheckHealthRequest) (*backend.CheckHealthResult, error) {
	sample, err := s.probe(ctx)
	result := &backend.CheckHealthResult{Status: backend.HealthStatusOk, Message: "Headroom is ready."}
	switch {
	case err != nil:
		// Grafana expects a failed check in the result, not as an error.
		result.Status = backend.HealthStatusError
		result.Message = err.Error()
	case sample:
		result.Message += " " + sampleNotice
	}
	return result, nil
}

// probe checks that the aggregator is ready. It also lists nodes, since /readyz does not check the token.
func (s *source) probe(ctx context.Context) (sample bool, err error) {
	if s.badSettings != nil {
		return false, s.badSettings
	}
	if _, err := s.client.send(ctx, http.MethodGet, "/readyz", nil, nil); err != nil {
		return false, fmt.Errorf("not ready: %w", err)
	}
	return s.client.hasSamples(ctx)
}

// QueryData answers each query separately, so that one failed query does not affect the others.
func (s *source) QueryData(ctx context.Context, request *backend.QueryDataRequest) (*backend.QueryDataResponse, error) {
	response := backend.NewQueryDataResponse()
	for _, raw := range request.Queries {
		response.Responses[raw.RefID] = s.respond(ctx, raw)
	}
	return response, nil
}

func (s *source) respond(ctx context.Context, raw backend.DataQuery) backend.DataResponse {
	if s.badSettings != nil {
		return failed(s.badSettings)
	}
	q, err := parseQuery(raw)
	if err != nil {
		return failed(err)
	}
	a, err := queryTypes[q.Type](ctx, s.client, q)
	if err != nil {
		return failed(err)
	}
	return backend.DataResponse{Frames: a.withNotices()}
}

// failed returns the response for an error. The status is Bad Request, unless a call to the aggregator failed.
func failed(err error) backend.DataResponse {
	status := backend.StatusBadRequest
	if call, ok := errors.AsType[*callError](err); ok {
		status = backend.Status(call.status)
	}
	return backend.ErrDataResponseWithSource(status, backend.ErrorSourceDownstream, err.Error())
}
