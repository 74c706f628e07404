package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tollgate/internal/gatewaytest"
)

// cutOnce is a proxy that drops the first event stream in the middle of the event after its first delta.
// It sends on resumes the Last-Event-ID of each request that has one.
func cutOnce(t *testing.T, gateway *gatewaytest.Gateway) (address string, resumes chan string) {
	t.Helper()
	target, err := url.Parse(gateway.URL)
	if err != nil {
		t.Fatal(err)
	}
	resumes = make(chan string, 100)
	var cut atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if id := response.Request.Header.Get("Last-Event-ID"); id != "" {
			resumes <- id
		}
		if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") && !cut.Swap(true) {
			response.Body = &cutStream{Closer: response.Body, lines: bufio.NewReader(response.Body)}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL, resumes
}

type cutStream struct {
	io.Closer
	lines           *bufio.Reader
	sawDelta, ended bool
}

func (c *cutStream) Read(buffer []byte) (int, error) {
	if c.ended {
		return 0, io.EOF
	}
	line, err := c.lines.ReadString('\n')
	if c.sawDelta && strings.HasPrefix(line, "data:") {
		line, c.ended = line[:len(line)/2], true
	}
	c.sawDelta = c.sawDelta || strings.Contains(line, `"assistant_delta"`)
	return copy(buffer, line), err
}

func TestExamplePageSurvivesADroppedConnection(t *testing.T) {
	gateway, tenant := browserTenant(t)
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	site := httptest.NewServer(http.FileServer(http.Dir("../examples")))
	defer site.Close()
	proxy, resumes := cutOnce(t, gateway)
	texts := []string{"one two <b>three</b> &amp; <img src=x> four five six 日本語", "Second answer"}
	job, _ := json.Marshal(body{
		"chromium": chromium, "page": site.URL + "/eventsource.html", "gateway": proxy, "token": underToken(tenant, body{"user": "ann"}).Key,
		"prompts": []string{"<i>Count</i> " + script(step{Text: texts[0], Delay: 50 * time.Millisecond}), script(say(texts[1]))},
	})
	var complaints bytes.Buffer
	driver := exec.CommandContext(t.Context(), "node", "browser/example.mjs")
	driver.Env, driver.Stderr = append(os.Environ(), "EXAMPLE="+string(job)), &complaints
	output, err := driver.Output()
	if err != nil {
		t.Fatalf("%v (the driver needs `npm ci` in e2e/browser): %s", err, &complaints)
	}
	var page struct {
		Seqs                        [][]int64
		Streamed, Answers, Statuses []string
		Elements                    int
	}
	if err := json.Unmarshal(output, &page); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	equal(t, "statuses", page.Statuses, []string{"success", "success"})
	equal(t, "resumed streams", len(resumes), 1)
	equal(t, "text built from deltas", page.Streamed, texts)
	equal(t, "text shown", page.Answers, texts)
	equal(t, "elements made from text", page.Elements, 0)
	runs := tenant.Runs()
	if len(runs) != 2 || runs[0].SessionID != runs[1].SessionID {
		t.Fatalf("want two runs in one session: %+v", runs)
	}
	stored := make([][]int64, len(runs))
	for i, run := range []gatewaytest.Run{runs[1], runs[0]} {
		for _, event := range tenant.Events(run.ID).Finish() {
			stored[i] = append(stored[i], event.Seq)
		}
	}
	equal(t, "events received", page.Seqs, stored)
}
