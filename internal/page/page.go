// Package page is the shape of every list in the API.
package page

import (
	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// Page sizes.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Request asks for the items after Cursor. Limit is from 1 to MaxLimit.
type Request struct {
	Cursor string
	Limit  int
}

// CheckCursor refuses a cursor that valid does not accept.
func (r Request) CheckCursor(valid func(string) bool) error {
	if r.Cursor == "" || valid(r.Cursor) {
		return nil
	}
	return fault.New(fault.Invalid, "invalid_cursor", "cursor %.100q is not a next_cursor of this list", r.Cursor)
}

// CheckIDCursor refuses a cursor that is not an id with this prefix.
func (r Request) CheckIDCursor(prefix string) error {
	return r.CheckCursor(func(cursor string) bool { return ids.Valid(prefix, cursor) })
}

// List is one page. NextCursor is nil on the last.
type List[T any] struct {
	Data       []T     `json:"data"`
	NextCursor *string `json:"next_cursor"`
}

// Of builds a page from a query that fetched up to Limit+1 items.
func Of[T any](items []T, r Request, cursor func(T) string) List[T] {
	if len(items) <= r.Limit {
		return All(items)
	}
	return List[T]{Data: items[:r.Limit], NextCursor: new(cursor(items[r.Limit-1]))}
}

// All builds the only page of a short list.
func All[T any](items []T) List[T] {
	if items == nil {
		items = []T{}
	}
	return List[T]{Data: items}
}

// Map converts each item of a page.
func Map[T, U any](list List[T], convert func(T) U) List[U] {
	converted := List[U]{Data: []U{}, NextCursor: list.NextCursor}
	for _, item := range list.Data {
		converted.Data = append(converted.Data, convert(item))
	}
	return converted
}
