// Command gateway serves the GitHub Copilot CLI agent over HTTP, metered and budgeted.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"tollgate/internal/copilotcli"
	"tollgate/internal/datadir"
)

type commands struct {
	Serve    serveCommand    `cmd:"" help:"Run the gateway."`
	Demo     demoCommand     `cmd:"" help:"Run the gateway on a built-in scripted model: no account, no provider."`
	Setup    setupCommand    `cmd:"" help:"Install the pinned Copilot CLI."`
	Doctor   doctorCommand   `cmd:"" help:"Name what is missing on this machine, and the fix."`
	Provider providerCommand `cmd:"" help:"Check a model provider with a few real calls."`
	Migrate  migrateCommand  `cmd:"" help:"Bring the database schema up to date, and exit."`
	Version  versionCommand  `cmd:"" help:"Print the version."`

	Prompt   runCommand      `cmd:"" name:"run" group:"Clients of a running gateway" help:"Stream a prompt's answer to the terminal."`
	Tenants  tenantsCommand  `cmd:"" group:"Clients of a running gateway" help:"List, create, change and suspend tenants."`
	Keys     keysCommand     `cmd:"" group:"Clients of a running gateway" help:"List, issue, expire and revoke API keys."`
	Budgets  budgetsCommand  `cmd:"" group:"Clients of a running gateway" help:"List, set and delete budgets."`
	Usage    usageCommand    `cmd:"" group:"Clients of a running gateway" help:"Report, correct and verify usage."`
	Agents   agentsCommand   `cmd:"" group:"Clients of a running gateway" help:"List, import and delete custom agents, and set their secrets."`
	Workflow workflowCommand `cmd:"" help:"Push, run and resume workflows."`
}

// terminal is where a command reads and writes.
type terminal struct {
	in       io.Reader
	out, err io.Writer
}

// exitCode ends a command that has already said why.
type exitCode int

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted exitCode = 130

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A later signal ends the process without waiting for runs. Not one that comes at once: timeout(1) sends each twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	unsetEmptySettings()
	os.Exit(run(ctx, os.Args[1:], terminal{os.Stdin, os.Stdout, os.Stderr}))
}

// unsetEmptySettings gives an empty variable its default. An empty GATEWAY_LISTEN would otherwise mean every interface.
func unsetEmptySettings() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, "GATEWAY_") {
			_ = os.Unsetenv(name)
		}
	}
}

func run(ctx context.Context, args []string, term terminal) int {
	parser := kong.Must(&commands{},
		kong.Name("gateway"),
		kong.Description("Tollgate: the GitHub Copilot CLI agent behind an HTTP/SSE API, metered and budgeted."),
		kong.Writers(term.out, term.err),
		kong.Vars{"data_dir": datadir.Default(), "cache_dir": copilotcli.DefaultDir()},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(term),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true}),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(term.err, "gateway: %v (see gateway --help)\n", err)
		return 2
	}
	err = parsed.Run()
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return int(exitInterrupted)
	} else if err != nil {
		fmt.Fprintln(term.err, "gateway:", prose(err.Error()))
		return 1
	}
	return 0
}
