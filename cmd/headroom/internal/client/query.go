package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

// get sends a request's fields as query parameters, except for the fields named in inRoute, which are part of the path.
func (c *Client) get(ctx context.Context, route string, request, answer proto.Message, inRoute ...string) error {
	return c.call(ctx, http.MethodGet, route+queryOf(request, inRoute...), nil, answer)
}

// queryOf encodes a request as a query string. It leaves out unset fields, which an older server may not know.
func queryOf(request proto.Message, without ...string) string {
	query := url.Values{}
	addFields(query, "", request.ProtoReflect(), without)
	return "?" + query.Encode()
}

func addFields(query url.Values, prefix string, m protoreflect.Message, without []string) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		name := prefix + field.JSONName()
		if slices.Contains(without, name) {
			return true
		}
		switch {
		case field.IsList():
			for i := range value.List().Len() {
				query.Add(name, value.List().Get(i).String())
			}
		case field.Enum() != nil:
			query.Set(name, string(field.Enum().Values().ByNumber(value.Enum()).Name()))
		case field.Message() == nil:
			query.Set(name, value.String())
		default:
			if span, ok := value.Message().Interface().(*durationpb.Duration); ok {
				query.Set(name, span.AsDuration().String())
			} else {
				addFields(query, name+".", value.Message(), without)
			}
		}
		return true
	})
}
