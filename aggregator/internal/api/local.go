package api

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// localConn takes the REST gateway's calls to the handlers through the gRPC
// interceptor, which the gateway's own in-process mode would pass by.
type localConn struct {
	intercept grpc.UnaryServerInterceptor
	methods   map[string]localMethod
}

type localMethod struct {
	server  any
	handler grpc.MethodHandler
}

func (c *localConn) RegisterService(service *grpc.ServiceDesc, server any) {
	for _, method := range service.Methods {
		c.methods["/"+service.ServiceName+"/"+method.MethodName] = localMethod{server, method.Handler}
	}
}

func (c *localConn) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	method := c.methods[name]
	result, err := method.handler(method.server, ctx, func(decoded any) error {
		shareFields(decoded.(proto.Message), request.(proto.Message))
		return nil
	}, c.intercept)
	if err == nil {
		shareFields(reply.(proto.Message), result.(proto.Message))
	}
	return err
}

func (c *localConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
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
