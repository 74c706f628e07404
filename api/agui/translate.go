package agui

import (
	"cmp"
	"context"
	"io"

	"tollgate/agent"
	"tollgate/api/chat"
	"tollgate/api/httpio"
	"tollgate/eventlog"
	"tollgate/internal/ids"
)

type event = map[string]any

// translator turns a run's messages into AG-UI events. Subagents stay inside their tool call.
type translator struct {
	threadID, runID string
	stream          *httpio.Stream
	speech          chat.Speech
	// messageID is the assistant message that tool calls belong to. Its text may have ended.
	messageID string
	textOpen  bool
	// ended is set once the client has been told that this run is over, or waits for it.
	ended bool
}

func (t *translator) send(kind string, fields event) {
	fields["type"] = kind
	t.stream.SendJSON(fields)
}

func (t *translator) translate(ctx context.Context, stream *httpio.Stream, reader *eventlog.Reader) {
	t.stream = stream
	t.send("RUN_STARTED", event{"threadId": t.threadID, "runId": t.runID})
	err := stream.Pump(ctx, reader, func(stored eventlog.Event) error {
		message, err := chat.Decode(stored)
		if t.next(message); t.ended {
			return io.EOF
		}
		return err
	})
	if err != nil && !t.ended {
		t.send("RUN_ERROR", event{"message": "the gateway stopped before the run was complete", "code": agent.ErrorInterrupted})
		_ = stream.Flush()
	}
}

func (t *translator) next(message agent.Message) {
	if text := t.speech.Next(message); text != "" {
		if !t.textOpen {
			t.messageID, t.textOpen = ids.New("msg"), true
			t.send("TEXT_MESSAGE_START", event{"messageId": t.messageID, "role": "assistant"})
		}
		t.send("TEXT_MESSAGE_CONTENT", event{"messageId": t.messageID, "delta": text})
	}
	if message.ParentToolUseID != "" && message.Kind != agent.KindClient {
		return
	}
	switch message.Type {
	case agent.TypeAssistant:
		t.endText()
	case agent.TypeToolUse:
		t.endText()
		t.messageID = cmp.Or(t.messageID, ids.New("msg"))
		t.send("TOOL_CALL_START", event{"toolCallId": message.ToolUseID, "toolCallName": message.Tool, "parentMessageId": t.messageID})
		t.send("TOOL_CALL_ARGS", event{"toolCallId": message.ToolUseID, "delta": string(message.Input)})
		t.send("TOOL_CALL_END", event{"toolCallId": message.ToolUseID})
		if message.IsLastClientCall() {
			t.finish()
		}
	case agent.TypeToolResult:
		// The frontend has its own tools' results already.
		if t.messageID = ""; message.Kind != agent.KindClient {
			t.send("TOOL_CALL_RESULT", event{"messageId": ids.New("msg"), "toolCallId": message.ToolUseID, "content": message.Text, "role": "tool"})
		}
	case agent.TypeStatus, agent.TypeApprovalRequest:
		if message.Phase == agent.PhaseBudgetWarning || message.Phase == agent.PhaseWarning || message.ApprovalID != "" {
			t.send("CUSTOM", event{"name": cmp.Or(message.Phase, string(message.Type)), "value": message})
		}
	case agent.TypeResult:
		if t.endText(); message.Subtype == agent.Success {
			if reason := message.FinishReason; reason != "" && reason != agent.FinishStop {
				t.send("CUSTOM", event{"name": "finish_reason", "value": reason})
			}
			t.finish()
		} else {
			t.send("RUN_ERROR", event{"message": cmp.Or(message.Error, "the run was cancelled"), "code": message.Subtype, "rawEvent": message.Outcome})
			t.ended = true
		}
	}
}

func (t *translator) endText() {
	if t.textOpen {
		t.send("TEXT_MESSAGE_END", event{"messageId": t.messageID})
		t.textOpen = false
	}
}

func (t *translator) finish() {
	t.send("RUN_FINISHED", event{"threadId": t.threadID, "runId": t.runID})
	t.ended = true
}
