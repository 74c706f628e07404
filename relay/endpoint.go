package relay

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"tollgate/agent"
)

// The paths of model calls, as the runtime sends them.
const (
	chatPath      = "/chat/completions"
	responsesPath = "/responses"
	messagesPath  = "/v1/messages"
)

const anthropicVersion = "2023-06-01"

// modelPaths are the paths that each type of provider takes.
var modelPaths = map[agent.Wire][]string{
	agent.WireOpenAI:    {chatPath},
	agent.WireAzure:     {chatPath},
	agent.WireResponses: {responsesPath},
	agent.WireAnthropic: {messagesPath},
	agent.WireGitHub:    {chatPath, responsesPath, messagesPath},
}

var (
	// forwardedHeaders are those that a type of provider gets from the runtime, besides commonHeaders.
	forwardedHeaders = map[agent.Wire][]string{agent.WireAnthropic: {"Anthropic-Version", "Anthropic-Beta"}, agent.WireGitHub: copilotHeaders}
	commonHeaders    = []string{"User-Agent", "X-Initiator"}
	plainHeaderValue = regexp.MustCompile(`^[ -~]{1,512}$`).MatchString
)

// wireAt returns the protocol of one of modelPaths.
func (p Provider) wireAt(path string) wire {
	switch {
	case path == responsesPath:
		return responsesWire{}
	case path == messagesPath:
		return anthropicWire{}
	case p.Wire == agent.WireGitHub:
		// Copilot's clients name the cap max_tokens, and the runtime sends snippy with every call.
		return chatWire{capField: cmp.Or(p.CapField, "max_tokens"), ownFields: []string{"snippy"}}
	default:
		return chatWire{capField: p.CapField}
	}
}

func (u *upstream) callURL(path, model string) *url.URL {
	switch u.Wire {
	case agent.WireAzure:
		return u.azureCallURL(model)
	case agent.WireAnthropic:
		return u.under("").JoinPath(path)
	default:
		return u.base.JoinPath(path)
	}
}

func (u *upstream) modelsURL() *url.URL {
	switch u.Wire {
	case agent.WireAzure:
		return u.azureRoot().JoinPath(modelsPath)
	case agent.WireAnthropic:
		address := u.under("/v1").JoinPath(modelsPath)
		query := address.Query()
		query.Set("limit", "1000") // A page is 20 models otherwise.
		address.RawQuery = query.Encode()
		return address
	default:
		return u.base.JoinPath(modelsPath)
	}
}

// under returns the base URL with suffix in place of any /v1 at its end.
func (u *upstream) under(suffix string) *url.URL {
	address := *u.base
	address.Path, address.RawPath = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/v1")+suffix, ""
	return &address
}

// headers returns the credential, and those of the runtime's headers that the provider may get.
func (u *upstream) headers(from http.Header) http.Header {
	header := http.Header{}
	if u.Wire == agent.WireAnthropic {
		header.Set("Anthropic-Version", anthropicVersion)
	}
	for _, name := range slices.Concat(commonHeaders, forwardedHeaders[u.Wire]) {
		// A value that the client would refuse to send must not look like an outage of the provider.
		if value := from.Get(name); plainHeaderValue(value) {
			header.Set(name, value)
		}
	}
	switch {
	case u.Key == "":
	case u.Wire == agent.WireAnthropic:
		header.Set("X-Api-Key", u.Key)
	case u.Wire == agent.WireAzure:
		header.Set("Api-Key", u.Key)
	default:
		header.Set("Authorization", "Bearer "+u.Key)
	}
	return header
}
