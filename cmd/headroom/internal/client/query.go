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

// get sends a request's fields as the query, but for those that the route has.
func (c *Client) get(ctx context.Context, route string, request, answer proto.Message, inRoute ...string) error {
	return c.call(ctx, http.MethodGet, route+queryOf(request, inRoute...), nil, answer)
}

// queryOf leaves out what is not set, which an older server may not know.
func queryOf(request proto.Message, without ...string) string {
	query := url.Values{}
	addFields(query, "", request.ProtoReflect(), without)
	return "?" + query.Encode()
}

func addFields(query url.Values, prefix string, m protoreflect.Message, without []string) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch name := prefix + field.JSONName(); {
		case slices.Contains(without, name):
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
