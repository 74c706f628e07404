package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tmaxmax/go-sse"

	"tollgate/agent"
	"tollgate/internal/gatewaytest"
)

const prompt = "Say hello."

// How many times sooner than `copilot -p` the gateway's first token must come.
const (
	newTarget      = 8
	followUpTarget = 15
)

// A turn answers one prompt, in a new session if session is empty.
type turn func(ctx context.Context, session string) (firstToken time.Duration, sessionID string, err error)

// way is one way to hold a conversation, and its samples.
type way struct {
	turn            turn
	fresh, followUp []time.Duration
}

func measureFirstToken(ctx context.Context, r *rig, rounds int, out io.Writer) error {
	home, err := os.MkdirTemp(r.dir, "cli-")
	if err != nil {
		return err
	}
	cli, chat, tools := &way{turn: r.oneShotTurn(home)}, &way{turn: r.gatewayTurn(agent.AccessNone)}, &way{turn: r.gatewayTurn(agent.AccessFull)}
	// The ways take turns, so that a change in the machine's load falls on all. The first round is a warm-up.
	for round := range rounds + 1 {
		for _, w := range []*way{cli, chat, tools} {
			if err := w.sample(ctx, r, round > 0); err != nil {
				return err
			}
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nTime to first token\tgateway median (min-max)\tcopilot -p median (min-max)\tsooner\ttarget\t")
	var missed error
	for _, row := range []struct {
		name         string
		gateway, cli []time.Duration
		target       float64
	}{
		{"new conversation, no tools", chat.fresh, cli.fresh, newTarget},
		{"new conversation, all tools", tools.fresh, cli.fresh, newTarget},
		{"follow-up, no tools", chat.followUp, cli.followUp, followUpTarget},
		{"follow-up, all tools", tools.followUp, cli.followUp, followUpTarget},
	} {
		ratio, verdict := float64(median(row.cli))/float64(median(row.gateway)), "met"
		if ratio < row.target {
			verdict, missed = "MISSED", errors.Join(missed, fmt.Errorf("%s: %w", row.name, errTargetMissed))
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%.1fx\t%.0fx\t%s\n", row.name, spread(row.gateway), spread(row.cli), ratio, row.target, verdict)
	}
	return errors.Join(table.Flush(), missed)
}

// sample holds one conversation of two turns.
func (w *way) sample(ctx context.Context, r *rig, keep bool) error {
	session := ""
	for _, samples := range []*[]time.Duration{&w.fresh, &w.followUp} {
		if err := r.settle(ctx); err != nil {
			return err
		}
		firstToken, sessionID, err := w.turn(ctx, session)
		if err != nil {
			return err
		}
		if firstToken == 0 || sessionID == "" || session != "" && sessionID != session {
			return fmt.Errorf("a turn gave no token or left its session (%q, then %q)", session, sessionID)
		}
		if session = sessionID; keep {
			*samples = append(*samples, firstToken)
		}
	}
	return nil
}

// gatewayTurn times a run from its request to its first assistant_delta.
func (r *rig) gatewayTurn(access agent.Access) turn {
	return func(ctx context.Context, session string) (firstToken time.Duration, sessionID string, err error) {
		started := time.Now()
		stream, err := r.call(ctx, http.MethodPost, "/v1/runs", r.key, gatewaytest.Body{"prompt": prompt, "access": access, "session_id": session})
		if err != nil {
			return 0, "", err
		}
		defer func() { _ = stream.Close() }()
		var message agent.Message
		for event, err := range sse.Read(stream, nil) {
			if err := errors.Join(err, json.Unmarshal([]byte(event.Data), &message)); err != nil {
				return 0, "", err
			}
			if message.Type == agent.TypeAssistantDelta && firstToken == 0 {
				firstToken = time.Since(started)
			}
		}
		if message.Subtype != agent.Success {
			return 0, "", fmt.Errorf("a run ended as %q: %s", message.Subtype, message.Error)
		}
		return firstToken, message.SessionID, nil
	}
}

// oneShotTurn times `copilot -p` from its start to its first message delta.
func (r *rig) oneShotTurn(home string) turn {
	return func(ctx context.Context, session string) (firstToken time.Duration, sessionID string, err error) {
		flags := []string{"--output-format", "json"}
		if session != "" {
			flags = append(flags, "--resume="+session)
		}
		command, err := gatewaytest.OneShotCLI(ctx, home, r.providerURL(), prompt, flags...)
		if err != nil {
			return 0, "", err
		}
		var stderr bytes.Buffer
		command.Stderr = &stderr
		stdout, err := command.StdoutPipe()
		if err != nil {
			return 0, "", err
		}
		started := time.Now()
		if err := command.Start(); err != nil {
			return 0, "", err
		}
		for events := json.NewDecoder(stdout); ; {
			var event struct{ Type, SessionID string }
			if events.Decode(&event) != nil {
				break
			}
			if event.Type == "assistant.message_delta" && firstToken == 0 {
				firstToken = time.Since(started)
			}
			if event.Type == "result" {
				sessionID = event.SessionID
			}
		}
		if err := command.Wait(); err != nil {
			return 0, "", fmt.Errorf("copilot -p: %w: %s", err, &stderr)
		}
		return firstToken, sessionID, nil
	}
}

func median(samples []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(samples []time.Duration) string {
	return fmt.Sprintf("%.1f ms (%d-%d)", median(samples).Seconds()*1000, slices.Min(samples).Milliseconds(), slices.Max(samples).Milliseconds())
}
