package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	gateway "github.com/headroom/headroom/aggregator/internal/edge/api/gateway"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/proto/openapi"
)

const (
	examplePods = `{"pods": [{"containers": [{"limits": {"cpu": "2"}}]}]}`
	binaryType  = "application/x-protobuf"
)

// gateway returns the REST API, which turns each request into a call on conn.
func (s *Server) gateway(ctx context.Context, conn grpc.ClientConnInterface) (http.Handler, error) {
	parameters, err := readQueryParameters(openapi.Document)
	if err != nil {
		return nil, err
	}
	jsonCodec := &codec{runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}}
	writeError := func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
		refuseWith(w, err)
	}
	rest := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, jsonCodec),
		runtime.WithMarshalerOption(binaryType, &binaryCodec{}),
		// curl sends a file as a form, which the fallback would take for a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithRoutingErrorHandler(refuseRoute),
		runtime.WithErrorHandler(writeError),
		runtime.WithMiddlewares(parameters.check, limitBody),
	)
	err = errors.Join(
		gateway.RegisterAccessServiceHandlerClient(ctx, rest, headroomv1.NewAccessServiceClient(conn)),
		gateway.RegisterFleetServiceHandlerClient(ctx, rest, headroomv1.NewFleetServiceClient(conn)),
		gateway.RegisterAdviceServiceHandlerClient(ctx, rest, headroomv1.NewAdviceServiceClient(conn)),
		gateway.RegisterClassServiceHandlerClient(ctx, rest, headroomv1.NewClassServiceClient(conn)),
		gateway.RegisterObjectServiceHandlerClient(ctx, rest, headroomv1.NewObjectServiceClient(conn)),
		gateway.RegisterHoldServiceHandlerClient(ctx, rest, headroomv1.NewHoldServiceClient(conn)),
		gateway.RegisterDiagnosisServiceHandlerClient(ctx, rest, headroomv1.NewDiagnosisServiceClient(conn)),
		gateway.RegisterTopologyServiceHandlerClient(ctx, rest, headroomv1.NewTopologyServiceClient(conn)),
		gateway.RegisterHistoryServiceHandlerClient(ctx, rest, headroomv1.NewHistoryServiceClient(conn)),
		gateway.RegisterReportServiceHandlerClient(ctx, rest, headroomv1.NewReportServiceClient(conn)),
		gateway.RegisterPlanningServiceHandlerClient(ctx, rest, headroomv1.NewPlanningServiceClient(conn)),
	)
	return rest, err
}

// refuse writes an error in the gateway's form.
func refuse(w http.ResponseWriter, httpStatus int, code codes.Code, message string) {
	// Only invalid UTF-8 can make a status fail to encode.
	message = strings.ToValidUTF8(message, "\uFFFD")
	body, _ := protojson.Marshal(status.New(code, message).Proto())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	fmt.Fprintf(w, "%s\n", body)
}

func refuseRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	code := codes.NotFound
	if httpStatus == http.StatusMethodNotAllowed {
		code = codes.Unimplemented
	}
	refuse(w, httpStatus, code, fmt.Sprintf("no route for %s %.200q; /openapi.json lists them", r.Method, r.URL.Path))
}

// limitBody reads the body first, since the gateway would answer 400 for one that is too large.
func limitBody(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		var body []byte
		var err error
		if r.ContentLength <= manifest.MaxRequestBytes {
			body, err = io.ReadAll(io.LimitReader(r.Body, manifest.MaxRequestBytes+1))
		}
		switch {
		case max(r.ContentLength, int64(len(body))) > manifest.MaxRequestBytes:
			refuse(w, http.StatusRequestEntityTooLarge, codes.InvalidArgument,
				fmt.Sprintf("the body is larger than the limit of %d MiB for a request", manifest.MaxRequestBytes>>20))
		case status.Code(err) == codes.ResourceExhausted:
			refuseWith(w, err)
		case err != nil:
			refuse(w, http.StatusBadRequest, codes.InvalidArgument, fmt.Sprintf("read the body: %q", err))
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			next(w, r, path)
		}
	}
}

// codec answers in JSON, and reads bodies as files are read, whatever their Content-Type.
type codec struct{ runtime.JSONPb }

func (c *codec) Marshal(answer any) ([]byte, error) {
	text, err := c.JSONPb.Marshal(answer)
	return append(text, '\n'), err
}

func (c *codec) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(target any) error {
		body, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		switch target := target.(type) {
		case *[]byte:
			*target = body
		case *headroomv1.PlacementRequest:
			request, err := manifest.RequestJSON(body)
			if err != nil {
				return err
			}
			shareFields(target, request)
		case **headroomv1.PlacementRequest:
			*target, err = manifest.RequestJSON(body)
			return err
		case *headroomv1.CreateHoldRequest:
			return manifest.MessageJSON(body, `{"owner": "me", "request": `+examplePods+`}`, target)
		case *headroomv1.MakeRoomRequest:
			return manifest.MessageJSON(body, `{"request": `+examplePods+`}`, target)
		case *headroomv1.DrainRequest:
			return manifest.MessageJSON(body, `{"nodes": {"names": ["worker-1"]}}`, target)
		case *headroomv1.ConsolidateRequest:
			return manifest.MessageJSON(body, `{"level": "rack", "count": 1}`, target)
		case *headroomv1.Scenario:
			return manifest.MessageJSON(body, `{"remove": [{"unit": "rack-1"}]}`, target)
		default:
			if len(bytes.TrimSpace(body)) > 0 {
				return c.Unmarshal(body, target)
			}
		}
		return nil
	})
}

// binaryCodec answers in protobuf's own encoding, which is much quicker than JSON for a large answer.
type binaryCodec struct{ codec }

func (*binaryCodec) ContentType(any) string { return binaryType }

func (*binaryCodec) Marshal(answer any) ([]byte, error) {
	return new(runtime.ProtoMarshaller).Marshal(answer)
}
