package copilot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
	"tollgate/runner"
)

// transcript is what a turn's events have said so far.
type transcript struct {
	outcome runner.Outcome
	textOf  answerPart
	// prompted is set once the runtime has taken this turn's prompt. An idle event before that is the last turn's.
	prompted    bool
	calledModel bool
	hasOutput   bool
	failure     *rpc.SessionErrorData
	openTools   map[toolKey]*openTool
	// toolOpened is closed and replaced when openTools grows.
	toolOpened chan struct{}
	// permissionSlots holds the requests that only one of their event and their handler has reached.
	permissionSlots map[sdk.PermissionRequest]chan toolKey
	// unfinished is the message that each agent is streaming.
	unfinished map[string]string
	// dueCalls are the calls of the caller's tools in each agent's latest answer that have not started.
	dueCalls map[string][]string
	// overrunning are the shells of foreground commands that the model was told it would hear back from.
	overrunning map[string]bool
	// hadInput marks the calls, not yet started, for which the model wrote any arguments.
	hadInput map[toolKey]bool
}

const kindMCP = "mcp"

// toolKey includes the agent because a model may give two agents' calls one id.
type toolKey struct{ agentID, toolCallID string }

type openTool struct {
	agentID string
	use     agent.Message
	started time.Time
	// open ends with the call.
	open         context.Context
	close        context.CancelFunc
	writeTargets []string
	// serverTool is "server/tool" for an MCP call.
	serverTool string
	// idReused is set when another call has this one's id, so that an approval could be taken for either.
	idReused bool

	// decided makes one decision serve a call that needs several permissions. targets is where its paths led before that.
	decided          sync.Once
	refusal, targets string
	// permitted is set by its first permission, after which it may have begun.
	permitted atomic.Bool
}

func newTranscript() transcript {
	return transcript{
		openTools: map[toolKey]*openTool{}, toolOpened: make(chan struct{}), permissionSlots: map[sdk.PermissionRequest]chan toolKey{},
		unfinished: map[string]string{}, dueCalls: map[string][]string{}, overrunning: map[string]bool{}, hadInput: map[toolKey]bool{},
	}
}

// onEvent is called by the SDK for each event of the session, in order.
func (s *session) onEvent(event sdk.SessionEvent) {
	t := s.runtime.enterTurn(s.id)
	if t == nil {
		if _, woke := event.Data.(*rpc.AssistantTurnStartData); woke {
			s.wokeAlone.Store(true)
		}
		return
	}
	defer t.leave()
	if t.Progress != nil {
		t.Progress()
	}
	agentID := valueOf(event.AgentID)
	var message agent.Message
	t.update(func() {
		t.follow(agentID, event.Data)
		if message = t.translate(agentID, event.Data); message.Type != "" {
			t.enqueue(agentID, message)
		}
		if len(t.openTools)+len(t.unfinished)+len(t.dueCalls)+len(t.permissionSlots)+len(t.overrunning)+len(t.hadInput)+len(t.requested) > maxTracked {
			s.runtime.kill(violation("too many open tools and messages"))
		}
	})
	if message.Type != "" {
		t.release(0)
		s.resumeRefill()
	}
}

// follow records the events that decide when and how the turn ends.
func (t *turn) follow(agentID string, data rpc.SessionEventData) {
	switch data := data.(type) {
	case *rpc.AssistantUsageData:
		t.outcome.Usage = t.outcome.Usage.Plus(agent.Usage{
			InputTokens: data.InputTokens, OutputTokens: data.OutputTokens, ReasoningTokens: data.ReasoningTokens,
			CacheReadTokens: data.CacheReadTokens, CacheWriteTokens: data.CacheWriteTokens,
		})
	case *rpc.AssistantToolCallDeltaData:
		if strings.Trim(data.InputDelta, "{} \t\r\n") != "" {
			t.hadInput[toolKey{agentID, data.ToolCallID}] = true
		}
	case *rpc.SessionBackgroundTasksChangedData:
		t.tasksChanged = true
	case *rpc.PermissionRequestedData:
		if request := data.PermissionRequest; request != nil && !valueOf(data.ResolvedByHook) {
			t.permissionSlot(request) <- toolKey{agentID, toolCallOf(request)}
		}
	}
	if agentID != "" {
		return
	}
	switch data := data.(type) {
	case *rpc.UserMessageData:
		t.prompted = true
	case *rpc.AssistantTurnStartData:
		t.idle, t.agentIdle, t.sawNothingRunning, t.failure = false, false, false, nil
		t.prompted = t.prompted || t.Prompt == ""
	case *rpc.AssistantIdleData:
		t.agentIdle, t.tasksChanged = true, true
	case *rpc.SessionErrorData:
		t.failure = data
	case *rpc.SessionIdleData:
		t.idle = t.prompted || t.failure != nil || t.ctx.Err() != nil
	case *rpc.SessionCompactionStartData:
		t.compacting = true
	case *rpc.SessionCompactionCompleteData:
		t.compacting = false
	}
}

// translate is the allowlist of events that a client sees: others hold the system prompt and the whole conversation.
// It returns the zero Message for the rest.
func (t *turn) translate(agentID string, data rpc.SessionEventData) agent.Message {
	switch data := data.(type) {
	case *rpc.AssistantMessageDeltaData:
		if data.DeltaContent != "" {
			t.unfinished[agentID] = data.MessageID
			return agent.Message{Type: agent.TypeAssistantDelta, MessageID: data.MessageID, Text: data.DeltaContent}
		}
	case *rpc.AssistantReasoningDeltaData:
		if data.DeltaContent != "" {
			t.unfinished[agentID] = data.ReasoningID
			return agent.Message{Type: agent.TypeReasoningDelta, MessageID: data.ReasoningID, Text: data.DeltaContent}
		}
	case *rpc.AssistantMessageData:
		delete(t.unfinished, agentID)
		t.expectCalls(agentID, data)
		if data.Content != "" {
			if agentID == "" {
				t.keepText(data)
			}
			return agent.Message{Type: agent.TypeAssistant, MessageID: data.MessageID, Text: data.Content}
		}
	case *rpc.UserMessageData:
		return t.steered(data)
	case *rpc.AssistantTurnRetryData:
		// A call that the run's own end has cut is not going to be retried.
		if t.ctx.Err() == nil {
			defer delete(t.unfinished, agentID)
			return agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseRetrying, MessageID: t.unfinished[agentID]}
		}
	case *rpc.ToolExecutionStartData:
		return t.toolUse(agentID, data)
	case *rpc.ToolExecutionCompleteData:
		return t.toolResult(agentID, data)
	case *rpc.SubagentStartedData:
		if agentID != "" && t.session.subagents.add(agentID, origin{data.ToolCallID, data.AgentName, valueOf(data.ParentID)}) > maxTracked {
			t.session.runtime.kill(violation("too many subagents"))
		}
		return agent.Message{Type: agent.TypeSubagent, Phase: agent.PhaseStarted, Agent: data.AgentName, ToolUseID: data.ToolCallID}
	case *rpc.SubagentCompletedData:
		if valueOf(data.Cancelled) {
			return agent.Message{Type: agent.TypeSubagent, Phase: agent.PhaseFailed, Agent: data.AgentName, ToolUseID: data.ToolCallID, Error: "the subagent was cancelled"}
		}
		return agent.Message{Type: agent.TypeSubagent, Phase: agent.PhaseCompleted, Agent: data.AgentName, ToolUseID: data.ToolCallID}
	case *rpc.SubagentFailedData:
		return agent.Message{Type: agent.TypeSubagent, Phase: agent.PhaseFailed, Agent: data.AgentName, ToolUseID: data.ToolCallID, Error: data.Error}
	}
	return agent.Message{}
}

// keepText records the main agent's latest answer. The runtime splits one into messages wherever the model reasons in between.
func (t *turn) keepText(message *rpc.AssistantMessageData) {
	part := answerPart{valueOf(message.APICallID), valueOf(message.Phase)}
	if valueOf(message.ChunkIndex) > 0 && t.textOf == part && t.outcome.Text != "" {
		t.outcome.Text += "\n\n" + message.Content
	} else {
		t.outcome.Text = message.Content
	}
	t.textOf, t.hasOutput = part, true
}

// answerPart tells apart the answers of a turn, and within one the commentary from the final text.
type answerPart struct{ call, phase string }

func (t *turn) toolUse(agentID string, data *rpc.ToolExecutionStartData) agent.Message {
	key := toolKey{agentID, data.ToolCallID}
	input := json.RawMessage("{}")
	if data.Arguments != nil {
		input, _ = json.Marshal(data.Arguments) // It was decoded from JSON.
	}
	if first := t.openTools[key]; first != nil {
		first.idReused = first.idReused || first.use.Tool != data.ToolName || !bytes.Equal(first.use.Input, input)
		return agent.Message{}
	}
	kind := toolKind(data.ToolName)
	switch {
	case data.MCPServerName != nil:
		kind = kindMCP
	case t.isClientCall(key, data.ToolName, data.Arguments):
		kind = agent.KindClient
	}
	delete(t.hadInput, key)
	t.hasOutput = true
	t.startedTasks = t.startedTasks || kind == kindShell || kind == kindTask
	// The runtime polls for a detached command's end, and would wake the agent with the news during a later run.
	t.hasNews = t.hasNews || kind == kindShell && asksToDetach(data.Arguments)
	tool := &openTool{
		agentID: agentID, started: time.Now(), writeTargets: t.session.writeTargets(data.ToolName, data.Arguments),
		use: agent.Message{Type: agent.TypeToolUse, ToolUseID: data.ToolCallID, Tool: data.ToolName, Kind: kind, Input: input},
	}
	if server := valueOf(data.MCPServerName); server != "" {
		tool.serverTool = server + "/" + cmp.Or(valueOf(data.MCPToolName), strings.TrimPrefix(data.ToolName, server+"-"))
	}
	tool.use.More = t.startCall(key) && kind == agent.KindClient
	tool.open, tool.close = context.WithCancel(t.ctx)
	if t.openTools[key] = tool; agentID == "" && kind == agent.KindClient {
		t.waiting[key.toolCallID] = ""
	}
	close(t.toolOpened)
	t.toolOpened = make(chan struct{})
	return tool.use
}

func (t *turn) toolResult(agentID string, data *rpc.ToolExecutionCompleteData) agent.Message {
	key := toolKey{agentID, data.ToolCallID}
	// On resume, the runtime also completes the tools that an earlier run left open.
	if _, open := t.openTools[key]; !open {
		return agent.Message{}
	}
	if data.Success {
		t.keepFolders(t.openTools[key].writeTargets)
	}
	message := t.closeTool(key)
	message.IsError = !data.Success
	if data.Result != nil {
		t.warnOfDropped(agentID, message.Tool, data.Result)
		message.Text = data.Result.Content
		// The runtime says only in words that it has cut the output.
		message.Truncated = strings.HasPrefix(message.Text, "Output too large to read at once")
	}
	// Only the main agent is woken by a command's end.
	if shell := overrunningShell(message); shell != "" && agentID == "" {
		t.overrunning[shell] = true
	}
	if data.Error != nil {
		message.Text = cmp.Or(data.Error.Message, message.Text)
		message.Denied = slices.Contains([]string{"denied", "rejected"}, valueOf(data.Error.Code))
	}
	if data.ShellExecution != nil {
		message.ExitCode = new(int(data.ShellExecution.ExitCode))
		message.IsError = message.IsError || *message.ExitCode != 0
	}
	return message
}

func (t *turn) closeTool(key toolKey) agent.Message {
	tool := t.openTools[key]
	tool.close()
	delete(t.openTools, key)
	delete(t.savedTools, key.toolCallID)
	if key.agentID == "" {
		delete(t.requested, key.toolCallID)
		delete(t.waiting, key.toolCallID)
	}
	result := agent.Message{Type: agent.TypeToolResult, ToolUseID: key.toolCallID, Tool: tool.use.Tool, DurationMS: time.Since(tool.started).Milliseconds()}
	if tool.use.Kind == agent.KindClient {
		result.Kind = agent.KindClient
	}
	return result
}

// closeOpenTools gives a result to each tool that the runtime went idle without finishing. No callback runs any more.
func (t *turn) closeOpenTools() {
	byID := func(a, b toolKey) int { return strings.Compare(a.toolCallID, b.toolCallID) }
	for _, key := range slices.SortedFunc(maps.Keys(t.openTools), byID) {
		message := t.closeTool(key)
		message.IsError, message.Text = true, "The turn ended before the tool did."
		t.enqueue(key.agentID, message)
	}
	t.release(math.MaxInt)
}
