package agui

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"tollgate/agent"
	"tollgate/api/chat"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/runs"
)

const (
	protocolVersion = "1.0"
	// suggestTool is what CopilotKit has the model call, on a thread of its own, to get suggestions for the user's next message.
	suggestTool = "copilotkitSuggest"
)

// input is the protocol's RunAgentInput.
type input struct {
	// ProtocolVersion is empty from a client that is older than 1.0.
	ProtocolVersion string             `json:"protocolVersion"`
	ThreadID        string             `json:"threadId"`
	RunID           string             `json:"runId"`
	Messages        []chat.Message     `json:"messages"`
	Tools           []agent.ClientTool `json:"tools"`
	Context         []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context"`
	State          json.RawMessage `json:"state"`
	Resume         []resumeEntry   `json:"resume"`
	ForwardedProps json.RawMessage `json:"forwardedProps"`
}

// job takes the run's options from the query, which the integrator sets, or else from forwardedProps.
func (in input) job(r *http.Request, state *sharedState) (runs.Job, error) {
	if in.ThreadID == "" {
		return runs.Job{}, fault.Field("threadId", "is required")
	}
	query, queryErr := httpio.Query(r, "agent", "model", "access", "approval", "user")
	conversation, err := chat.Read(in.Messages)
	messageID, _ := in.userMessageIDs()
	if err := errors.Join(ids.CheckLabel("threadId", in.ThreadID), ids.CheckLabel("a message's id", messageID), queryErr, err); err != nil {
		return runs.Job{}, err
	}
	metadata, _ := json.Marshal(prompted{messageID})
	var props map[string]any
	_ = json.Unmarshal(in.ForwardedProps, &props) // It may be any JSON.
	option := func(name string) *string {
		forwarded, _ := props[name].(string)
		if value := cmp.Or(query.Get(name), forwarded); value != "" {
			return &value
		}
		return nil
	}
	for _, item := range in.Context {
		conversation.System = append(conversation.System, item.Description+":\n"+item.Value)
	}
	conversation.System = append(conversation.System, state.instructions()...)
	// Access, approval and user come from the query alone: forwardedProps are a browser's, even behind a server that holds the API key.
	job := runs.Job{History: conversation.History, ClientLeavesToAnswer: true, Request: runs.Request{
		Prompt: conversation.Prompt, Attachments: conversation.Attachments, Tools: slices.Concat(in.Tools, state.tools()), Conversation: in.ThreadID, Metadata: metadata,
		User: query.Get("user"), Access: agent.Access(query.Get("access")),
		Settings: runs.Settings{SystemPrompt: cmp.Or(conversation.SystemPrompt(), new("")), Model: option("model"), Agent: option("agent")},
	}}
	if approval := query.Get("approval"); approval != "" {
		job.Approval = &approval
	}
	if in.asksForSuggestions() {
		// Nobody answers the call or returns to the thread, so the run ends at the call, and needs no files.
		job.OneOff, job.ClientLeavesToAnswer, job.Conversation, job.Access = true, false, "", agent.AccessNone
		job.Demands = agent.Demands{CallTool: true, ToolName: suggestTool}
	}
	return job, nil
}

func (in input) hasTool(name string) bool {
	return slices.ContainsFunc(in.Tools, func(tool agent.ClientTool) bool { return tool.Name == name })
}

func (in input) asksForSuggestions() bool {
	var props struct {
		ToolChoice struct{ Function struct{ Name string } }
	}
	_ = json.Unmarshal(in.ForwardedProps, &props) // It may be any JSON.
	return props.ToolChoice.Function.Name == suggestTool && in.hasTool(suggestTool)
}

// spoken returns the messages of the user, the assistant and the tools.
func (in input) spoken() []chat.Message {
	return slices.DeleteFunc(slices.Clone(in.Messages), func(message chat.Message) bool {
		return message.Role != agent.RoleUser && message.Role != agent.RoleAssistant && message.Role != agent.RoleTool
	})
}

// resultOf returns the frontend's answer to a call of its tool.
func (in input) resultOf(callID string) agent.Answer {
	for _, message := range slices.Backward(in.Messages) {
		if message.Role == agent.RoleTool && message.Answers() == callID {
			return answerIn(message)
		}
	}
	return agent.Answer{Text: "The frontend did not run the tool.", Failed: true}
}

func answerIn(result chat.Message) agent.Answer {
	return agent.Answer{Text: cmp.Or(result.Error, result.Content.Text), Failed: result.Error != ""}
}

// unsentResults returns the results of frontend tools that stand right before the user's new message.
// A frontend starts no run for a tool with followUp: false, so this is the first that the gateway sees of them.
func (in input) unsentResults(waitingFor []string) (results []chat.Message) {
	spoken := in.spoken()
	last := len(spoken) - 1
	if last < 1 || spoken[last].Role != agent.RoleUser {
		return nil
	}
	first := last
	for first > 0 && spoken[first-1].Role == agent.RoleTool {
		first--
	}
	frontendCalls := map[string]bool{}
	for _, message := range spoken[:first] {
		for _, call := range message.Calls() {
			frontendCalls[call.ID] = in.hasTool(call.Function.Name)
		}
	}
	return slices.DeleteFunc(spoken[first:last], func(result chat.Message) bool {
		return !frontendCalls[result.Answers()] && !slices.Contains(waitingFor, result.Answers())
	})
}
