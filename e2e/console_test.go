package e2e

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"tollgate/internal/gatewaytest"
	"tollgate/internal/scriptedmodel"
)

const consoleMarkdown = "## Findings\n\n- **Two** files\n  - `main.go`\n- See [the guide](https://docs.example.invalid/guide)\n\n" +
	"| File | Lines |\n|---|---|\n| main.go | 42 |\n\n```go\nfmt.Println(\"<b>\")\n```\n\n" +
	"<img src=x onerror=alert(1)> [bad](javascript:alert(1)) ![chart](https://docs.example.invalid/chart.png)"

// The steps and their checks are in browser/console.js. Set CONSOLE_SCREENSHOTS to a folder to keep a picture of each view.
func TestConsoleInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("browser/node_modules"); err != nil {
		if output, err := exec.CommandContext(t.Context(), "npm", "ci", "--prefix", "browser", "--ignore-scripts", "--no-audit").CombinedOutput(); err != nil {
			t.Fatalf("npm ci: %v\n%s", err, output)
		}
	}
	// Only now parallel: other browser tests use those modules too.
	tenant := sharedTenant(t)
	gateway := sharedGateway(t)
	gateway.Admin(t).Do(http.MethodPut, "/v1/admin/sign-in", startSignInProvider(t).settings(signInAudience)).Want(http.StatusOK)
	gateway.Admin(t).Do(http.MethodPut, "/v1/admin/role-bindings/console", body{"group": tenant.ID, "tenant": tenant.ID, "role": "runner"}).Want(http.StatusOK)

	// The browser reaches the gateway through a proxy, whose connections the script can have dropped.
	target, err := url.Parse(gateway.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(proxy)
	defer front.Close()
	gate := "console-" + tenant.ID
	controls := http.NewServeMux()
	controls.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { front.CloseClientConnections() })
	controls.HandleFunc("/open", func(http.ResponseWriter, *http.Request) { gateway.Model.Open(gate) })
	control := httptest.NewServer(controls)
	defer control.Close()

	held := gated("one two three", gate)
	held.Tools = []scriptedmodel.ToolCall{bash("echo resumed")}
	setup, err := json.Marshal(body{
		"chromium": chromium, "url": front.URL, "control": control.URL, "screenshots": os.Getenv("CONSOLE_SCREENSHOTS"),
		"key": tenant.Key, "adminKey": gatewaytest.AdminKey, "tenant": tenant.ID,
		"prompts": body{
			"tool":    script(use(bash("echo $((6 * 7)) > answer; cat answer")), say(consoleMarkdown)),
			"denied":  script(use(bash("rm answer")), say("Left alone.")),
			"held":    script(held, say("four five")),
			"retried": script(step{Text: "Said once.", Cut: true, Times: 1}),
			"hang":    script(hang),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	driver := exec.CommandContext(t.Context(), "node", "browser/console.js")
	driver.Env = append(os.Environ(), "CONSOLE_TEST="+string(setup))
	if output, err := driver.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
