// Package message converts between the API's protobuf messages and the aggregator's own types.
// A request is converted once on its way in, and an answer once on its way out.
package message
