package copilot

import (
	sdk "github.com/github/copilot-sdk/go"
	"github.com/google/uuid"

	"tollgate/agent"
	"tollgate/runner"
)

const (
	// providerURL is never dialled: every call comes back to the gateway over stdio.
	providerURL = "http://relay.invalid"
	// largeOutputDir is where the runtime puts a tool's output that is too long to show the model at once.
	largeOutputDir = "/tmp/tool-output"
)

// settings is what a runtime's session is created with. A warm copy serves only a run with equal settings.
type settings struct {
	access       agent.Access
	wire         agent.Wire
	model        string
	systemPrompt string
	effort       string
}

func settingsOf(spec runner.Spec) settings {
	return settings{access: spec.Access, wire: spec.Wire, model: spec.Model, systemPrompt: spec.SystemPrompt, effort: spec.Effort}
}

// runtimeSessionID is the same on every replica, because the stored state names it.
func runtimeSessionID(spec runner.Spec) string {
	return uuid.NewSHA1(uuid.Nil, []byte(spec.Tenant+"\x00"+spec.ID)).String()
}

// createConfig relies on the SDK's empty mode to turn off file hooks, skills, plugins, memory and custom instructions.
func (s *session) createConfig() *sdk.SessionConfig {
	config := &sdk.SessionConfig{
		SessionID:                      s.id,
		Model:                          s.settings.model,
		ReasoningEffort:                s.settings.effort,
		Provider:                       &sdk.ProviderConfig{Type: "openai", WireAPI: "completions", BaseURL: providerURL},
		SystemMessage:                  &sdk.SystemMessageConfig{Mode: "append", Content: s.settings.systemPrompt},
		AvailableTools:                 availableTools(s.settings.access),
		WorkingDirectory:               s.runtime.workingDirectory(),
		Streaming:                      new(true),
		IncludeSubAgentStreamingEvents: new(true),
		EnableConfigDiscovery:          new(false),
		EnableFileHooks:                new(false),
		OnEvent:                        s.onEvent,
		OnPermissionRequest:            s.onPermissionRequest,
	}
	if s.settings.access != agent.AccessNone {
		config.Hooks = &sdk.SessionHooks{OnPreToolUse: s.beforeTool}
		config.LargeOutput = &sdk.LargeToolOutputConfig{OutputDirectory: largeOutputDir}
	}
	return config
}

func (s *session) resumeConfig() *sdk.ResumeSessionConfig {
	c := s.createConfig()
	return &sdk.ResumeSessionConfig{
		Model:                          c.Model,
		ReasoningEffort:                c.ReasoningEffort,
		Provider:                       c.Provider,
		SystemMessage:                  c.SystemMessage,
		AvailableTools:                 c.AvailableTools,
		WorkingDirectory:               c.WorkingDirectory,
		Streaming:                      c.Streaming,
		IncludeSubAgentStreamingEvents: c.IncludeSubAgentStreamingEvents,
		EnableConfigDiscovery:          c.EnableConfigDiscovery,
		EnableFileHooks:                c.EnableFileHooks,
		OnEvent:                        c.OnEvent,
		OnPermissionRequest:            c.OnPermissionRequest,
		Hooks:                          c.Hooks,
		LargeOutput:                    c.LargeOutput,
		// A tool that was cut off is reported to the model as interrupted, never run again.
		ContinuePendingWork: new(false),
	}
}
