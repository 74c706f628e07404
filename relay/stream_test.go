package relay

import (
	"io"
	"path"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var streamFixtures = map[string]struct {
	usage     string
	textBytes int64
	finished  bool
}{
	"chat/credits.sse":           {`{"cache_read_tokens":60,"cache_write_tokens":10,"credits":1.5,"input_tokens":100,"output_tokens":20,"reasoning_tokens":5,"unreported_calls":0}`, 8, true},
	"chat/no_usage.sse":          {`{"unreported_calls":0}`, 6, true},
	"chat/no_done.sse":           {`{"input_tokens":9,"output_tokens":1,"unreported_calls":0}`, 2, true},
	"chat/running_count_cut.sse": {`{"unreported_calls":0}`, 4, false},
	"chat/absurd.sse":            {`{"unreported_calls":0}`, 2, true},
	"responses/credits.sse":      {`{"cache_read_tokens":60,"credits":1.5,"input_tokens":100,"output_tokens":20,"reasoning_tokens":5,"unreported_calls":0}`, 8, true},
	"responses/incomplete.sse":   {`{"input_tokens":9,"output_tokens":16,"unreported_calls":0}`, 2, true},
	"responses/failed.sse":       {`{"input_tokens":9,"output_tokens":1,"unreported_calls":0}`, 2, true},
	"responses/error.sse":        {`{"unreported_calls":0}`, 2, false},
	"anthropic/credits.sse":      {`{"cache_read_tokens":60,"cache_write_tokens":10,"credits":1.5,"input_tokens":100,"output_tokens":20,"unreported_calls":0}`, 8, true},
	"anthropic/cumulative.sse":   {`{"cache_read_tokens":60,"input_tokens":90,"output_tokens":20,"unreported_calls":0}`, 2, true},
	"anthropic/no_totals.sse":    {`{"unreported_calls":0}`, 2, true},
	"anthropic/error.sse":        {`{"unreported_calls":0}`, 2, false},
}

// wiresByName are named as the folders of testdata.
var wiresByName = map[string]wire{"chat": chatWire{}, "responses": responsesWire{}, "anthropic": anthropicWire{}}

func meterStream(format wire, stream io.Reader) (seen reading, forwarded string) {
	m := format.newMeter()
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
		clean, format := wireFile(t, name), wiresByName[path.Dir(name)]
		_, wantForwarded := meterStream(format, strings.NewReader(clean))
		for form, text := range map[string]string{
			"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
			"BOM": "\ufeff" + clean, "unterminated": strings.TrimSpace(clean),
		} {
			readers := []io.Reader{iotest.OneByteReader(strings.NewReader(text))}
			// CRLF has every kind of split point, including the one inside a line ending.
			for at := 0; form == "CRLF" && at < len(text); at++ {
				readers = append(readers, splitAt(text, at))
			}
			for i, reader := range readers {
				seen, forwarded := meterStream(format, reader)
				if compact(seen.usage) != want.usage || seen.textBytes != want.textBytes || seen.finished != want.finished || forwarded != wantForwarded {
					t.Fatalf("%s, %s, split %d: %s %+v\n%s", name, form, i, compact(seen.usage), seen, forwarded)
				}
			}
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for name := range streamFixtures {
		f.Add(wireFile(f, name))
	}
	for name := range wiresByName {
		f.Add(wireFile(f, name+"/whole.json"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for name, format := range wiresByName {
			together, forwarded := meterStream(format, strings.NewReader(text))
			split, splitForwarded := meterStream(format, iotest.OneByteReader(strings.NewReader(text)))
			if !reflect.DeepEqual(together, split) || forwarded != splitForwarded {
				t.Errorf("%s: together %q, split %q", name, forwarded, splitForwarded)
			}
			unstreamed := format.newMeter()
			unstreamed.whole([]byte(text))
			for _, seen := range []reading{together, unstreamed.reading()} {
				u := seen.usage
				if (u.InputTokens == nil) != (u.OutputTokens == nil) || strings.Contains(compact(u), ":-") || (u.CacheReadTokens != nil && *u.CacheReadTokens > *u.InputTokens) {
					t.Errorf("%s: impossible usage %s", name, compact(u))
				}
			}
		}
	})
}
