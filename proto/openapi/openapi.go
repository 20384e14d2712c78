// Package openapi holds the OpenAPI description of Headroom's REST routes.
package openapi

import _ "embed"

// Document is the description in OpenAPI 2.0 JSON.
//
//go:embed headroom.swagger.json
var Document string
