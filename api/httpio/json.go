package httpio

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"tollgate/internal/fault"
	"tollgate/internal/intake"
)

// MaxJSONBytes holds the largest prompts with every byte escaped, and a few images.
const MaxJSONBytes = 32 << 20

// ReadBody returns the whole of an Upload.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) (data []byte, err error) {
	err = intake.From(r.Context()).Receive(r.Context(), Upload(w, r, limit), nil, func(body io.Reader) (err error) {
		data, err = io.ReadAll(body)
		return err
	})
	return data, err
}

// Decode reads the body as one JSON object, whatever its Content-Type, and refuses unknown fields. No body is an empty object.
func Decode(w http.ResponseWriter, r *http.Request, into any) error { return decode(w, r, into, true) }

// DecodeLeniently is Decode for others' protocols, which gain fields without notice.
func DecodeLeniently(w http.ResponseWriter, r *http.Request, into any) error {
	return decode(w, r, into, false)
}

func decode(w http.ResponseWriter, r *http.Request, into any, strict bool) error {
	return intake.From(r.Context()).Receive(r.Context(), Upload(w, r, MaxJSONBytes), new(intake.Values), func(body io.Reader) error {
		text := bufio.NewReaderSize(body, 16)
		if first, _, _ := text.ReadRune(); first != '\uFEFF' {
			_ = text.UnreadRune()
		}
		decoder := json.NewDecoder(text)
		if strict {
			decoder.DisallowUnknownFields()
		}
		if err := decoder.Decode(into); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explainJSON(err)
		}
		end := decoder.InputOffset()
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return fault.New(fault.Invalid, "malformed_json", "the body is not valid JSON: more follows the object, at byte %d", end)
		}
		return nil
	})
}

func explainJSON(err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return err
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		name, _ := strconv.Unquote(quoted)
		return fault.New(fault.Invalid, "unknown_field", "unknown field %.200q", name).With("field", name[:min(len(name), 200)])
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mistyped.Field == "" {
			return fault.New(fault.Invalid, "malformed_json", "the body must be a JSON object, not %.40s", mistyped.Value)
		}
		return fault.Field(jsonPath(mistyped.Field), "must be %s, not %.40s", jsonType(mistyped.Type), mistyped.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.New(fault.Invalid, "malformed_json", "the body is not valid JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	return fault.New(fault.Invalid, "malformed_json", "the body is not valid JSON: %.200v", err)
}

// jsonPath drops the names of embedded Go structs, which encoding/json puts in a field's path.
func jsonPath(path string) string {
	var parts []string
	for part := range strings.SplitSeq(path, ".") {
		if part == "" || part[:1] == strings.ToLower(part[:1]) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

func jsonType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.Number](), kind == reflect.Float64:
		return "a number"
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "an array"
	case kind == reflect.Struct, kind == reflect.Map:
		return "an object"
	}
	return "a whole number"
}

// JSON answers with value, unless err is set: then it writes nothing and returns err.
func JSON(w http.ResponseWriter, status int, value any, err error) error {
	if err == nil {
		write(w, status, "application/json", value)
	}
	return err
}

// NoContent answers 204, unless err is set: then it writes nothing and returns err.
func NoContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func write(w http.ResponseWriter, status int, contentType string, value any) {
	var body bytes.Buffer
	_ = json.NewEncoder(&body).Encode(value)
	w.Header().Set("Content-Type", contentType)
	// With its length, a refusal is whole while the rest of its request is still being read.
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(4 * stallTimeout))
	w.WriteHeader(status)
	_, _ = body.WriteTo(w)
}
