// Package ids makes identifiers that sort by creation time, and checks the names that callers choose.
package ids

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"tollgate/internal/fault"
)

// MaxLabelBytes bounds a user, conversation, model or similar name.
const MaxLabelBytes = 256

// New returns prefix, an underscore and a version 7 UUID in hex.
func New(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + hex.EncodeToString(id[:])
}

// Valid reports whether New could have returned id for prefix.
func Valid(prefix, id string) bool {
	digits, ok := strings.CutPrefix(id, prefix+"_")
	_, err := hex.DecodeString(digits)
	return ok && err == nil && len(digits) == 32
}

// CheckLabel refuses a caller's name that is too long, or is not one line of text. Empty is allowed.
func CheckLabel(field, value string) error {
	if len(value) > MaxLabelBytes {
		return fault.Field(field, "is %d bytes; the limit is %d", len(value), MaxLabelBytes)
	}
	if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return fault.Field(field, "must be UTF-8 text without control characters")
	}
	return nil
}
