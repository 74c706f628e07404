package relay

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var streamFixtures = map[string]struct {
	usage     string
	textBytes int64
	finished  bool
}{
	"credits.sse":           {`{"cache_read_tokens":60,"cache_write_tokens":10,"credits":1.5,"input_tokens":100,"output_tokens":20,"reasoning_tokens":5,"unreported_calls":0}`, 8, true},
	"no_usage.sse":          {`{"unreported_calls":0}`, 6, true},
	"no_done.sse":           {`{"input_tokens":9,"output_tokens":1,"unreported_calls":0}`, 2, true},
	"running_count_cut.sse": {`{"unreported_calls":0}`, 4, false},
	"absurd.sse":            {`{"unreported_calls":0}`, 2, true},
}

func meterStream(stream io.Reader) (seen reading, forwarded string) {
	m := chatWire{}.newMeter()
	for event, err := range readEvents(stream) {
		if err != nil {
			return m.reading(), forwarded + err.Error()
		}
		m.event([]byte(event.Data))
		forwarded += encodeEvent(event)
	}
	return m.reading(), forwarded
}

func splitAt(text string, at int) io.Reader {
	return io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:]))
}

func TestAStreamReadsTheSameHoweverItIsSplitOrSaved(t *testing.T) {
	for name, want := range streamFixtures {
		clean := wireFile(t, name)
		_, wantForwarded := meterStream(strings.NewReader(clean))
		for form, text := range map[string]string{
			"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
			"BOM": "\ufeff" + clean, "unterminated": strings.TrimSpace(clean),
		} {
			readers := []io.Reader{iotest.OneByteReader(strings.NewReader(text))}
			for at := range len(text) {
				readers = append(readers, splitAt(text, at))
			}
			for i, reader := range readers {
				seen, forwarded := meterStream(reader)
				if compact(seen.usage) != want.usage || seen.textBytes != want.textBytes || seen.finished != want.finished || forwarded != wantForwarded {
					t.Fatalf("%s, %s, split %d: %s %+v\n%s", name, form, i, compact(seen.usage), seen, forwarded)
				}
			}
		}
	}
}

func FuzzChatStream(f *testing.F) {
	for name := range streamFixtures {
		f.Add(wireFile(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, forwarded := meterStream(strings.NewReader(text))
		split, splitForwarded := meterStream(iotest.OneByteReader(strings.NewReader(text)))
		if compact(whole.usage) != compact(split.usage) || whole.textBytes != split.textBytes || forwarded != splitForwarded {
			t.Errorf("whole %q, split %q", forwarded, splitForwarded)
		}
	})
}

func TestRequestsAreRewritten(t *testing.T) {
	for _, tc := range []struct {
		body      string
		outputCap int64
		want      string
	}{
		{`{"model":"m","stream":true,"stream_options":{"include_usage":false},"n":8,"n_predict":-1,"models":["x"],"store":true}`, 0,
			`{"model":"m","stream":true,"stream_options":{"include_usage":true}}`},
		{`{"model":"m","max_tokens":null}`, 50, `{"max_completion_tokens":50,"model":"m"}`},
		{`{"Model":"m","MAX_TOKENS":900}`, 50, `{"max_tokens":50,"model":"m"}`},
		{`{"model":"m","max_tokens":7,"max_completion_tokens":900}`, 0, `{"max_tokens":7,"model":"m"}`},
		{`{"model":"m","messages":[{"content":"<a> \u0000"}]} {"model":"x"}`, 0, `{"messages":[{"content":"<a> \u0000"}],"model":"m"}`},
	} {
		request, err := chatWire{}.parse([]byte(tc.body))
		if err != nil {
			t.Fatalf("%s: %v", tc.body, err)
		}
		if got, _ := request.encode(tc.outputCap); strings.TrimSpace(string(got)) != tc.want {
			t.Errorf("%s became %s", tc.body, got)
		}
	}
	request, err := chatWire{}.parse([]byte(`{"messages":[{"content":[{"type":"text"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}]}`))
	if err != nil || request.images != 1 {
		t.Errorf("an inline image gave %+v, %v", request, err)
	}
}

var refusedRequests = map[string]string{
	`[]`:                                           "JSON object",
	`{"model":"m"`:                                 "EOF",
	`{"model":"m","model":"x"}`:                    "twice",
	`{"model":"m","MODEL":"x"}`:                    "twice",
	`{"model":"m","mod\u0065l":"x"}`:               "twice",
	`{"max_tokens":1,"max_toKenſ":99}`:             "twice",
	`{"max_tokens":-1}`:                            "max_tokens",
	`{"max_tokens":"9"}`:                           "max_tokens",
	`{"stream":"true"}`:                            "stream",
	`{"web_search_options":{}}`:                    "web_search_options",
	`{"tools":[{"type":"web_search"}]}`:            "at the provider",
	`{"tools":[{"type":"x","Type":"function"}]}`:   "twice",
	`{"messages":[{"audio":{"id":"a"}}]}`:          "stored",
	`{"messages":[{"content":[{"type":"file"}]}]}`: "not allowed",
	`{"messages":[{"content":[{"type":"image_url","image_url":{"url":"https://example.invalid/a"}}]}]}`: "data:",
}

func TestRequestsThatAHoldWouldNotBoundAreRefused(t *testing.T) {
	for body, want := range refusedRequests {
		if _, err := (chatWire{}).parse([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func FuzzChatRequest(f *testing.F) {
	f.Add(streamed)
	for body := range refusedRequests {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		checked, err := chatWire{}.parse([]byte(body))
		if err != nil {
			return
		}
		sent, _ := checked.encode(5)
		if again, err := (chatWire{}).parse(sent); err != nil || again.model != checked.model || again.outputCap != 5 {
			t.Errorf("sent %s: %v", sent, err)
		}
	})
}
