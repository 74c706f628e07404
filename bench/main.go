// Bench measures the gateway beside one `copilot -p` per request, in one run on one scripted model
// that answers at once. It exits 1 if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"tollgate/internal/copilotcli"
)

// A measure prints its own table. It returns errTargetMissed, wrapped, if its figures fall short.
type measure struct {
	name string
	run  func(ctx context.Context, r *rig, rounds int, out io.Writer) error
}

var measures = []measure{
	{"first-token", measureFirstToken},
}

var errTargetMissed = errors.New("target missed")

func main() {
	rounds := flag.Int("rounds", 15, "samples of each figure")
	only := flag.String("only", "", "run just the measure of this name")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *only, *rounds, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, rounds int, out io.Writer) (err error) {
	var chosen []measure
	var names []string
	for _, m := range measures {
		if names = append(names, m.name); only == "" || only == m.name {
			chosen = append(chosen, m)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("-only must be one of %v", names)
	}
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	r, err := startRig(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	_, _ = fmt.Fprintf(out, "Copilot CLI %s, %s/%s, %d cores, %d rounds\n", copilotcli.Version, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds)
	for _, m := range chosen {
		err = errors.Join(err, m.run(ctx, r, rounds, out))
	}
	return err
}
