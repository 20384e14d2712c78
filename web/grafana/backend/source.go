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
	// badSettings is told in each answer. From newSource, it would reach the user as a fault of the plugin.
	badSettings error
}

// The SDK finds these at run time, and would pass over a wrong signature.
var (
	_ backend.CheckHealthHandler    = (*source)(nil)
	_ backend.QueryDataHandler      = (*source)(nil)
	_ instancemgmt.InstanceDisposer = (*source)(nil)
)

func newSource(ctx context.Context, settings backend.DataSourceInstanceSettings) (instancemgmt.Instance, error) {
	c, err := newClient(ctx, settings)
	return &source{c, err}, nil
}

// Dispose ends a data source that has been replaced.
func (s *source) Dispose() {
	if s.client != nil {
		s.client.http.CloseIdleConnections()
	}
}

// CheckHealth answers "Save & test".
func (s *source) CheckHealth(ctx context.Context, _ *backend.CheckHealthRequest) (*backend.CheckHealthResult, error) {
	result := &backend.CheckHealthResult{Status: backend.HealthStatusOk, Message: "Headroom is ready."}
	if sample, err := s.probe(ctx); err != nil {
		result.Status, result.Message = backend.HealthStatusError, err.Error()
	} else if sample {
		result.Message += " " + sampleNotice
	}
	return result, nil
}

// probe asks for nodes too, since /readyz needs no token.
func (s *source) probe(ctx context.Context) (sample bool, err error) {
	if s.badSettings != nil {
		return false, s.badSettings
	}
	if _, err := s.client.send(ctx, http.MethodGet, "/readyz", nil, nil); err != nil {
		return false, fmt.Errorf("not ready: %w", err)
	}
	return s.client.hasSamples(ctx)
}

// QueryData answers each query alone, so one that fails leaves the rest.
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

// failed blames the query or the settings, unless the call to the aggregator failed.
func failed(err error) backend.DataResponse {
	status := backend.StatusBadRequest
	if call, ok := errors.AsType[*callError](err); ok {
		status = backend.Status(call.status)
	}
	return backend.ErrDataResponseWithSource(status, backend.ErrorSourceDownstream, err.Error())
}
