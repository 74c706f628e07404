package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"tollgate/agent"
	"tollgate/internal/client"
)

const (
	maxPromptBytes = 1 << 20
	// cancelPatience is how long an interrupted command waits for its run's result.
	cancelPatience = 20 * time.Second
)

type runCommand struct {
	remote
	runFields
	IdempotencyKey string `help:"Repeating the command with this key replays its run, and starts no other."`
}

// runFields is both the flags and the body of a run.
type runFields struct {
	Prompt       string            `json:"prompt" arg:"" optional:"" help:"What to ask. Default, or with -: standard input."`
	SessionID    string            `json:"session_id,omitempty" name:"session" help:"Continue this session."`
	Conversation string            `json:"conversation,omitempty" help:"Your own name for a session, which is created on first use."`
	User         string            `json:"user,omitempty" help:"The end user to meter."`
	Model        *string           `json:"model,omitempty" help:"The model."`
	SystemPrompt *string           `json:"system_prompt,omitempty" help:"Added to the agent's own."`
	Effort       *string           `json:"effort,omitempty" help:"Reasoning effort: none, minimal, low, medium, high, xhigh or max."`
	Access       string            `json:"access,omitempty" help:"Native tools: none (the default), read, write or full."`
	MaxTurns     *int              `json:"max_turns,omitempty" help:"Most model calls. Default: 50."`
	Limits       runLimits         `json:"limits,omitzero" embed:"" prefix:"limit-"`
	Metadata     map[string]string `json:"metadata,omitempty" mapsep:"none" placeholder:"NAME=VALUE" help:"Kept with the run. May be repeated."`
	OnDisconnect string            `json:"on_disconnect,omitempty" help:"If this command loses its connection: continue (the default) or cancel."`
}

type runLimits struct {
	Tokens  *int64  `json:"tokens,omitempty" help:"A token budget for this run alone."`
	Credits decimal `json:"credits,omitempty" help:"A credit budget for this run alone."`
}

func (c *runCommand) Run(ctx context.Context) error {
	api, err := c.asTenant()
	if err != nil {
		return err
	}
	if c.Prompt == "-" || c.Prompt == "" && !isTerminal(c.term.in) {
		if c.Prompt, err = readText(ctx, c.term.in, maxPromptBytes); err != nil {
			return fmt.Errorf("read the prompt: %w", err)
		}
	}
	if strings.TrimSpace(c.Prompt) == "" {
		return errors.New("give a prompt, as an argument or on standard input")
	}
	return c.follow(ctx, api, client.Request{Method: http.MethodPost, Path: "/v1/runs", Body: c.runFields, IdempotencyKey: c.IdempotencyKey})
}

// follow starts a run and shows it to its end. When ctx ends it cancels the run, and goes on to show what it cost.
func (r *remote) follow(ctx context.Context, api *client.Client, request client.Request) error {
	streaming, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer hangUp(nil)
	runID := make(chan string, 1)
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelPatience, func() { hangUp(fmt.Errorf("no result came within %s", cancelPatience)) })
		select {
		case id := <-runID:
			if err := api.Cancel(streaming, id); err != nil {
				hangUp(fmt.Errorf("cancel run %s: %w", id, err))
			}
		case <-streaming.Done():
		}
	})
	defer stop()

	view := &runView{out: r.term.out, err: r.term.err}
	var named sync.Once
	result, err := api.Stream(streaming, request, func(event client.Event) error {
		named.Do(func() { runID <- event.RunID })
		if r.JSON {
			return writeJSON(r.term.out, event.Raw)
		}
		return view.show(event.Message)
	})
	view.endLine()
	switch {
	case ctx.Err() != nil:
		if cause := context.Cause(streaming); err != nil && cause != nil {
			note(r.term.err, "gateway: the run may still be going: %v", cause)
		} else if err != nil {
			note(r.term.err, "gateway: %v", err)
		}
		return exitInterrupted
	case err != nil:
		return err
	case result.Subtype != agent.Success:
		return exitCode(1)
	}
	return nil
}
