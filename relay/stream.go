package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

// drainWait is how long a finished response may take to close before its connection is given up.
const drainWait = 50 * time.Millisecond

var errCut = errors.New("the model call was cut")

// relayStream passes on events as they arrive, and calls finish when it is done with answer.
func (c *call) relayStream(answer io.ReadCloser, finish func()) *http.Response {
	body, runtime := io.Pipe()
	go func() {
		defer finish()
		defer func() { _ = answer.Close() }()
		// Frees a write that the runtime will never read. Silence is left to the code below, which
		// settles first so that the retry finds the turn and the hold given back.
		defer context.AfterFunc(c.ctx, func() {
			if !errors.Is(context.Cause(c.ctx), errSilent) {
				runtime.CloseWithError(errCut)
			}
		})()
		defer context.AfterFunc(c.gate.callCtx, func() { runtime.CloseWithError(errCut) })()

		last, end := c.copyEvents(runtime, answer)
		c.settle(true, end)
		var err error
		if last != "" {
			_, err = io.WriteString(runtime, last)
		}
		switch {
		case end.completed && err == nil:
			c.delivered()
			_ = runtime.Close()
			// Reading to the end lets the next call reuse the connection.
			defer time.AfterFunc(drainWait, func() { c.cut(nil) }).Stop()
			_, _ = io.Copy(io.Discard, answer)
		case end.failure != nil:
			runtime.CloseWithError(errors.New(end.failure.Reason))
		default:
			runtime.CloseWithError(errCut)
		}
	}()
	return newResponse(http.StatusOK, eventStream, cutOnClose{body, c})
}

// cutOnClose ends a call whose answer the runtime no longer wants.
type cutOnClose struct {
	*io.PipeReader
	call *call
}

func (b cutOnClose) Close() error {
	b.call.cut(nil)
	return b.PipeReader.Close()
}

// copyEvents meters and forwards events up to the one that ends the stream, which it returns unsent.
func (c *call) copyEvents(runtime io.Writer, answer io.Reader) (last string, end ending) {
	upstream := c.upstream
	var seen reading
	for event, err := range readEvents(answer) {
		if err != nil {
			return "", c.interrupted("broke off its answer", err)
		}
		before := seen
		c.meter.event([]byte(event.Data))
		seen = c.meter.reading()
		if seen.failure != "" {
			return upstream.redactError.Replace(encodeEvent(event)), ending{failure: upstream.failure(false, seen.failure, "sent an error in its answer")}
		}
		frame := upstream.redactOutput.Replace(encodeEvent(event))
		if seen.ended {
			return frame, ending{completed: true}
		}
		if seen.textBytes > before.textBytes || seen.steps > before.steps || seen.finished != before.finished {
			c.progress()
		}
		resume := c.silence.pause()
		if _, err := io.WriteString(runtime, frame); err != nil {
			return "", ending{}
		}
		resume()
	}
	if !seen.finished {
		return "", c.interrupted("broke off its answer", io.ErrUnexpectedEOF)
	}
	return "", ending{completed: true}
}

// readEvents yields the events that have data. Comments, the usual keep-alive, are dropped.
func readEvents(stream io.Reader) iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		bounded := &io.LimitedReader{R: stream, N: MaxStreamBytes}
		// Some servers leave out the blank line after their last event.
		terminated := io.MultiReader(bounded, strings.NewReader("\n\n"))
		for event, err := range sse.Read(terminated, &sse.ReadConfig{MaxEventSize: MaxEventBytes}) {
			if errors.Is(err, bufio.ErrTooLong) {
				err = fmt.Errorf("%w: the limit is %d bytes an event", errTooLarge, MaxEventBytes)
			}
			if (err != nil || event.Data != "") && (!yield(event, err) || err != nil) {
				return
			}
		}
		if bounded.N == 0 {
			yield(sse.Event{}, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, MaxStreamBytes))
		}
	}
}

// encodeEvent writes an event afresh, so the runtime sees exactly what the meter saw.
func encodeEvent(event sse.Event) string {
	frame := "data: " + strings.ReplaceAll(event.Data, "\n", "\ndata: ") + "\n\n"
	if event.Type != "" {
		return "event: " + event.Type + "\n" + frame
	}
	return frame
}
