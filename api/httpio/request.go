package httpio

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
)

// RequestIDHeader names a request in its response and in the log.
const RequestIDHeader = "X-Request-Id"

type loggerKey struct{}

// WithLogger attaches the logger that carries a request's id.
func WithLogger(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, loggerKey{}, log)
}

// Logger returns the request's logger.
func Logger(r *http.Request) *slog.Logger {
	if log, ok := r.Context().Value(loggerKey{}).(*slog.Logger); ok {
		return log
	}
	return slog.Default()
}

// Query returns the query's parameters. One that is not in allowed is refused: a mistyped filter must not widen an answer.
func Query(r *http.Request, allowed ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fault.New(fault.Invalid, "invalid_request", "the query string is malformed: %v", err)
	}
	for name, values := range query {
		if name == "token" {
			continue // Authentication has dealt with it.
		}
		if !slices.Contains(allowed, name) {
			return nil, fault.New(fault.Invalid, "unknown_field", "unknown query parameter %.100q; this route takes %q", name, allowed)
		}
		for _, value := range values {
			// Each list checks its own cursors, which may be long.
			if err := ids.CheckLabel(name, value); err != nil && name != "cursor" {
				return nil, err
			}
		}
	}
	return query, nil
}

// PagedQuery is Query for a list, which also takes cursor and limit.
func PagedQuery(r *http.Request, allowed ...string) (url.Values, page.Request, error) {
	query, err := Query(r, append(allowed, "cursor", "limit")...)
	request := page.Request{Cursor: query.Get("cursor"), Limit: page.DefaultLimit}
	if err == nil && query.Has("limit") {
		if request.Limit, err = strconv.Atoi(query.Get("limit")); err != nil || request.Limit < 1 || request.Limit > page.MaxLimit {
			err = fault.Field("limit", "must be a whole number from 1 to %d", page.MaxLimit)
		}
	}
	return query, request, err
}

// Time reads a parameter as an RFC 3339 time or a UTC date. An absent one is the zero time.
func Time(query url.Values, name string) (time.Time, error) {
	// An unescaped + in an offset arrives as a space.
	text := strings.ReplaceAll(query.Get(name), " ", "+")
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fault.Field(name, "must be a date (2026-01-31) or an RFC 3339 time (2026-01-31T12:00:00Z)")
}
