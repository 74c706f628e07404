// Package fault is the one error type that may be shown to a client.
package fault

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Kind is the class of a fault. The api package maps it to an HTTP status.
type Kind int

// Kinds of fault.
const (
	Invalid Kind = iota + 1
	Unauthorized
	OverBudget
	Forbidden
	NotFound
	Conflict
	Gone
	TooLarge
	Unprocessable
	RateLimited
	Unavailable
)

// Error has a stable code and a message that holds no secret.
type Error struct {
	Kind    Kind
	Code    string
	Message string
	// RetryAfter is how long the client should wait, if that is known.
	RetryAfter time.Duration
	// Fields are further members of the problem document.
	Fields map[string]any
}

// New builds an Error with a formatted message.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field reports a bad value in a request. The message follows the field's name.
func Field(name, format string, args ...any) *Error {
	return New(Invalid, "invalid_request", "%s %s", name, fmt.Sprintf(format, args...)).With("field", name)
}

// Missing reports an object that does not exist, or is another tenant's.
func Missing(noun, id string) *Error {
	return New(NotFound, noun+"_not_found", "there is no %s %.200q", noun, id)
}

// With adds a member to the problem document.
func (e *Error) With(name string, value any) *Error {
	if e.Fields == nil {
		e.Fields = map[string]any{}
	}
	e.Fields[name] = value
	return e
}

// After sets RetryAfter.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = wait
	return e
}

func (e *Error) Error() string { return e.Message }

// Is reports whether err is a fault of the given kind.
func Is(err error, kind Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

// Wrap says what was being done when err happened. It returns nil for nil.
func Wrap(err error, doing string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// ScratchFull is the refusal for a full scratch disk.
var ScratchFull = New(Unavailable, "scratch_disk_full", "the gateway's scratch disk is full")

// IsDiskFull reports whether a write failed for lack of room.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
