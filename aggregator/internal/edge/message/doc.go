// Package message converts between the API's protobuf messages and the aggregator's own types.
// A request is converted once on its way in, and an answer once on its way out.
// The sentences of placement are in package wording. Those of doctor, why, lint and reports are here, beside their messages.
package message
