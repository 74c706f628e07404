// Package retry repeats a database write that must land.
package retry

import (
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
