package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tollgate/agent"
)

// No real call comes near these. A larger figure is a provider's fault, and would exhaust every budget at once.
const (
	maxReportedTokens  = 100_000_000
	maxReportedCredits = 100_000 * agent.Credit
)

// fields is a JSON object by lower-cased member name.
type fields map[string]json.RawMessage

// parseFields refuses names that repeat in any letter case: parsers differ on which one wins,
// so the provider could read another value than the one that was checked.
func parseFields(data []byte) (fields, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("expected a JSON object")
	}
	parsed := fields{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		// Upper case first, which folds ſ to s as Go's own parser does.
		name = strings.ToLower(strings.ToUpper(name))
		if _, repeated := parsed[name]; repeated {
			return nil, fmt.Errorf("field %.64q appears twice", name)
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		parsed[name] = value
	}
	_, err := decoder.Token()
	return parsed, err
}

func (f fields) has(name string) bool { return f[name] != nil && string(f[name]) != "null" }

// text returns a string member, or "".
func (f fields) text(name string) (text string) {
	_ = json.Unmarshal(f[name], &text)
	return text
}

// each visits the objects of an array member, if it is present.
func (f fields) each(name string, visit func(fields) error) error {
	if !f.has(name) {
		return nil
	}
	var items []json.RawMessage
	if json.Unmarshal(f[name], &items) != nil {
		return fmt.Errorf("%s must be an array", name)
	}
	for _, item := range items {
		object, err := parseFields(item)
		if err == nil {
			err = visit(object)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// eachUnlessText is each for a member that may also be a string.
func (f fields) eachUnlessText(name string, visit func(fields) error) error {
	if f.has(name) && f[name][0] == '"' {
		return nil
	}
	return f.each(name, visit)
}

// encodeJSON leaves <, > and & as they are.
func encodeJSON(value any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(body.Bytes()), err
}

// count reads a whole number from 0 to limit, however it is written. Anything else is unknown.
func count(raw json.RawMessage, limit int64) *int64 {
	number, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || number != math.Trunc(number) || number < 0 || number > float64(limit) {
		return nil
	}
	return new(int64(number))
}

// copilotUsage is GitHub's addition to every wire.
type copilotUsage struct {
	NanoCredits json.RawMessage `json:"total_nano_aiu"`
}

func (u copilotUsage) credits() *agent.Credits {
	nano, err := strconv.ParseFloat(string(u.NanoCredits), 64)
	if err != nil || nano < 0 || nano > float64(maxReportedCredits) {
		return nil
	}
	return new(agent.Credits(math.Round(nano)))
}
