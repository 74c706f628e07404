// Package tollgate embeds the API description. The gateway itself is cmd/gateway.
package tollgate

import _ "embed"

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
