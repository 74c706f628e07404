package relay

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"tollgate/agent"
)

// Provider is where model calls go.
type Provider struct {
	Wire agent.Wire
	// URL is the base, as in https://host/v1.
	URL string
	Key string
	// KeyFile is read for each call in place of Key, so that the key can rotate.
	KeyFile string
	// CapField names the output cap on the chat-completions wire. Empty is max_completion_tokens.
	CapField string
	// ContextTokens is the largest prompt that the provider's models take, or 0 to leave that to the runtime.
	ContextTokens int64
}

// Validate returns why no call could be made to p. The error holds no credential.
func (p Provider) Validate() error {
	_, err := p.resolve()
	return err
}

// upstream is a Provider that is ready for calls.
type upstream struct {
	wire wire
	base *url.URL
	key  string
	// Errors lose every secret. Model output loses only long ones, since a placeholder key such as "ollama" is also a word.
	redactError, redactOutput *strings.Replacer
}

const shortestErrorSecret, shortestOutputSecret = 4, 16

func (p Provider) resolve() (*upstream, error) {
	wire, known := wires[p.Wire]
	if !known {
		return nil, fmt.Errorf("provider type %q is not supported", p.Wire)
	}
	base, err := url.Parse(strings.TrimSpace(p.URL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the provider URL must be like https://host/v1")
	}
	key := strings.TrimSpace(p.Key)
	if strings.ContainsFunc(key, unicode.IsControl) {
		return nil, errors.New("the provider key must be one line of text")
	}
	secrets := []string{key}
	if base.User != nil {
		password, _ := base.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(base.User.Username() + ":" + password))
		secrets = append(secrets, basic, password, base.User.Username())
	}
	for _, values := range base.Query() {
		secrets = append(secrets, values...)
	}
	return &upstream{wire: wire, base: base, key: key,
		redactError: redactor(secrets, shortestErrorSecret), redactOutput: redactor(secrets, shortestOutputSecret)}, nil
}

// redactor removes secrets as they are, and as JSON encoders and URLs escape them.
func redactor(secrets []string, shortest int) *strings.Replacer {
	var pairs []string
	for _, secret := range secrets {
		if len(secret) < shortest {
			continue
		}
		for _, form := range []string{secret, strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret)} {
			pairs = append(pairs, form, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}
