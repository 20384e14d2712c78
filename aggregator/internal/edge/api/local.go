package api

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// localConn takes the calls of the REST gateway and the pages to the handlers
// through the checks of gRPC, which the gateway's own in-process mode would pass by.
type localConn map[string]func(ctx context.Context, decode func(any) error) (any, error)

func (c localConn) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	result, err := c[name](ctx, func(decoded any) error {
		shareFields(decoded.(proto.Message), request.(proto.Message))
		return nil
	})
	if err == nil {
		shareFields(reply.(proto.Message), result.(proto.Message))
	}
	return err
}

func (localConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "streams are served over gRPC only")
}

// shareFields gives to each field that from has. Unlike proto.Merge it copies
// nothing deeply, and replaces a list where that would add to it.
func shareFields(to, from proto.Message) {
	from.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.ProtoReflect().Set(field, value)
		return true
	})
}
