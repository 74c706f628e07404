package relay

import (
	"net/http"

	"tollgate/agent"
)

// wires has one entry, and one file, for each provider protocol.
var wires = map[agent.Wire]wire{agent.WireOpenAI: chatWire{}}

// wire is what the relay needs to know of a provider's protocol.
type wire interface {
	// path is the one path that may be called, relative to the provider's base URL.
	path() string
	authorize(header http.Header, key string)
	// parse refuses a request whose cost its size and an output cap would not bound.
	parse(body []byte) (*modelRequest, error)
	newMeter() meter
}

// modelRequest is a request that passed its wire's checks.
type modelRequest struct {
	model  string
	stream bool
	images int64
	// outputCap is the request's own, or 0.
	outputCap int64
	// encode returns the body to send, with the given output cap unless that is 0.
	encode func(outputCap int64) ([]byte, error)
}

// meter reads one response.
type meter interface {
	// event takes the data of one event of a stream.
	event(data []byte)
	// whole takes a response that was not streamed.
	whole(body []byte)
	reading() reading
}

// reading is what a meter has seen so far.
type reading struct {
	// usage is the provider's final report, never a running count.
	usage agent.Usage
	// textBytes counts model output. Its growth is what tells a working call from a silent one.
	textBytes int64
	// finished is true once the model has ended its answer, and ended once nothing more will follow.
	finished, ended bool
	// failure is an error that the provider sent inside a successful response.
	failure string
}
