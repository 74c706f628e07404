package workflow

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSchemasCheckStructureOnly(t *testing.T) {
	for _, c := range []struct{ schema, value, mismatch string }{
		{`{"type": "number"}`, `1`, ""},
		{`{"type": "integer"}`, `1.5`, "not number"},
		{`{"type": ["string", "null"]}`, `null`, ""},
		{`{"enum": [1, {"a": 2}]}`, `{"a": 2.0}`, ""},
		{`{"const": null}`, `0`, "one of [null]"},
		{`{"items": {"required": ["a"]}}`, `[{"a": null}, {}]`, "v[1].a is required"},
		{`{"properties": {"a": {"type": "string"}}, "additionalProperties": false}`, `{"b": 1}`, ""},
		{`{"oneOf": [{"type": "integer"}, {"type": "number"}]}`, `1`, ""},
		{`{"anyOf": [{"type": "string"}, {"type": "array"}]}`, `1`, "none of its 2"},
		{`{"allOf": [{"required": ["a"]}, {"required": ["b"]}]}`, `{"a": 1}`, "v.b is required"},
		{`{"type": "string", "pattern": "^x", "minLength": 9}`, `"y"`, ""},
		{`{"items": {"allOf": [{}` + strings.Repeat(",{}", 2000) + "]}}", "[0" + strings.Repeat(",0", 2000) + "]", "steps"},
		{`{"type": "text"}`, `1`, "$.type must be"},
		{strings.Repeat(`{"items":`, 40) + "{}" + strings.Repeat("}", 40), `1`, "32 levels"},
	} {
		var value any
		_ = json.Unmarshal([]byte(c.value), &value)
		s, _, err := parseSchema(json.RawMessage(c.schema))
		if err == nil {
			err = s.check(value, "v")
		}
		if (err == nil) != (c.mismatch == "") || err != nil && !strings.Contains(err.Error(), c.mismatch) {
			t.Errorf("%.80s on %s: got %v, want %q", c.schema, c.value, err, c.mismatch)
		}
	}
}
