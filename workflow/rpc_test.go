package workflow

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func TestWhatAModuleWritesIsAFrameOrSaysWhyNot(t *testing.T) {
	for written, want := range map[string]string{
		string(encodeFrame(frame{Method: "héllo"})): "héllo <nil>",
		"a stray print\n":                 "use ctx.log",
		strings.Repeat("x", 10_000):       "use ctx.log",
		"Content-Length: 3\r\n\r\n{{{":    "use ctx.log",
		"Content-Length: 5000000\r\n\r\n": "5000000 bytes; the limit",
		"Content-Length: 30\r\n\r\n{}":    " EOF",
	} {
		f, err := readFrame(bufio.NewReader(strings.NewReader(written)))
		if got := fmt.Sprint(f.Method, " ", err); !strings.Contains(got, want) {
			t.Errorf("%.40q gave %q, want %q", written, got, want)
		}
	}
}
