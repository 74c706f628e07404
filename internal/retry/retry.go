// Package retry repeats a database write that must land.
package retry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"
)

// attemptTimeout ends an attempt on a connection that a dead server will never answer.
const attemptTimeout = 30 * time.Second

// Until calls attempt until it succeeds or ctx ends.
func Until(ctx context.Context, log *slog.Logger, what string, attempt func(context.Context) error) error {
	for wait, first := 20*time.Millisecond, true; ; wait, first = min(2*wait, time.Second), false {
		attemptCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(attemptCtx)
		cancel()
		if err == nil {
			return nil
		}
		if first && ctx.Err() == nil {
			log.Warn("retrying until it succeeds", "what", what, "error", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(wait):
		}
	}
}

// For is Until with a limit, past which it returns the last error. An attempt that has begun is not cut by the limit.
func For(ctx context.Context, limit time.Duration, log *slog.Logger, what string, attempt func(context.Context) error) (last error) {
	deadline := time.Now().Add(limit)
	return cmp.Or(Until(ctx, log, what, func(ctx context.Context) error {
		if last = attempt(ctx); time.Now().After(deadline) {
			return nil
		}
		return last
	}), last)
}
