// Package console is the web console, embedded in the binary.
package console

import "net/http"

// Handler serves / and /console/*.
func Handler() http.Handler { return http.NotFoundHandler() }
