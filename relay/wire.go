package relay

import "tollgate/agent"

// wire is what the relay needs to know of a provider's protocol. Each has a file.
type wire interface {
	// parse refuses a request whose cost its size and an output cap would not bound.
	parse(body []byte) (*modelRequest, error)
	newMeter() meter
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
	// steps counts output with no text, such as the start of hidden reasoning. It too is progress.
	steps int
	// finished is true once the model has ended its answer, and ended once nothing more will follow.
	finished, ended bool
	// failure is an error that the provider sent inside a successful response.
	failure string
}
