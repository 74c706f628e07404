package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"tollgate/agent"
	"tollgate/internal/scriptedmodel"
)

func aguiThreads(t *testing.T, u libraryUser) {
	messages := append([]body{chatMessage("user", "Earlier"), chatMessage("assistant", "Noted")}, asking(step{Text: "Looking.", Tools: []scriptedmodel.ToolCall{bash("echo $((6*7)) > n; cat n")}}, say("Found."))...)
	const query = "?access=full&user=ada"
	first := u.succeed("agui", body{"query": query, "threadId": "t", "messages": messages, "context": []body{{"description": "Page", "value": "Invoices"}}})
	const text = "TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END "
	equal(t, "events", strings.Join(first.Events, " "), "RUN_STARTED "+text+"TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END TOOL_CALL_RESULT "+text+"RUN_FINISHED")
	equal(t, "texts and context", []bool{strings.HasPrefix(first.Text, "Looking.|42"), strings.HasSuffix(first.Text, "|Found."), lastCall(t, u.Tenant).Mentions("Invoices")}, []bool{true, true, true})
	second := u.succeed("agui", body{"query": query, "threadId": "t", "messages": append(first.Messages, asking(use(bash("cat n")))...)})
	equal(t, "the thread's files", strings.HasPrefix(second.Text, "42"), true)
	u.wantSeen("user: Earlier", "assistant: Noted", "user: ", "assistant: Looking.", "tool: ", "assistant: Found.", "user: ", "assistant: ", "tool: ")
	u.succeed("agui", body{"threadId": "other", "messages": asking()})
	runs := u.Runs()
	equal(t, "sessions and user", []any{runs[0].SessionID == runs[1].SessionID, runs[1].SessionID == runs[2].SessionID, runs[1].User}, []any{false, true, "ada"})
}

func aguiRewinds(t *testing.T, u libraryUser) {
	send := func(messages ...body) []body {
		return u.succeed("agui", body{"threadId": "t", "messages": messages}).Messages
	}
	user := func(id, text string) body { return body{"id": id, "role": "user", "content": text} }
	const answer = "assistant: " + scriptedmodel.DefaultText
	thread := send(user("1", "one"))
	send(append(thread, user("2", "two"))...)
	send(append(thread, user("2", "two"))...)
	u.wantSeen("user: one", answer, "user: two")
	thread = send(append(thread, user("3", "two, edited"))...)
	send(append(thread, user("4", "three"))...)
	u.wantSeen("user: one", answer, "user: two, edited", answer, "user: three")
	send(user("1", "one, edited"))
	send(user("5", "only the newest"))
	u.wantSeen("user: one, edited", answer, "user: only the newest")
	send(user("5", "only the newest"))
	u.wantSeen("user: one, edited", answer, "user: only the newest", answer, "user: only the newest")
	equal(t, "runs", len(u.Runs()), 8)

	// A session with no stored conversation, as after a run that failed to start, takes the client's.
	u.Post("/v1/sessions", body{"conversation": "blank"}).Want(http.StatusCreated)
	u.succeed("agui", body{"threadId": "blank", "messages": append(thread, user("6", "go on"))})
	u.wantSeen("user: one", answer, "user: two, edited", answer, "user: go on")
}

func aguiFrontendTools(t *testing.T, u libraryUser) {
	messages := asking(use(weatherIn("Oslo"), bash("echo native"), weatherIn("Rome")), use(weatherIn("Bern")), say("All sunny."))
	var reply libraryReply
	for _, calls := range []int{3, 1, 0} {
		reply = u.succeed("agui", body{"query": "?access=full", "threadId": "t", "tools": []body{weatherTool}, "messages": messages})
		equal(t, "calls", len(reply.Calls), calls)
		messages = reply.Messages
		for _, call := range reply.Calls {
			if call.Function.Name == "weather" {
				messages = append(messages, body{"id": call.ID + "-result", "role": "tool", "toolCallId": call.ID, "content": call.Function.Arguments})
			}
		}
	}
	equal(t, "answer", reply.Text, "All sunny.")
	equal(t, "results in the frontend", len(slices.DeleteFunc(messages, func(message body) bool { return message["role"] != "tool" })), 4)
	u.wantSeen("user: ", "assistant: ", `tool: "Oslo"}`, "tool: ", `tool: "Rome"}`, "assistant: ", `tool: "Bern"}`)
	u.awaitEndings(agent.Success)
}

func aguiAbandonedTool(t *testing.T, u libraryUser) {
	first := u.succeed("agui", body{"threadId": "t", "tools": []body{weatherTool}, "messages": asking(use(weatherIn("Oslo")))})
	second := u.succeed("agui", body{"threadId": "t", "tools": []body{weatherTool}, "messages": append(first.Messages, asking(say("Never mind."))...)})
	equal(t, "answer", second.Text, "Never mind.")
	u.awaitEndings(agent.Cancelled, agent.Success)
}

func aguiErrors(t *testing.T, u libraryUser) {
	failed := u.start("agui", body{"threadId": "t", "messages": asking(step{Status: http.StatusBadRequest})}, nil)()
	equal(t, "failed run", []any{failed.Events, failed.Error.Code}, []any{[]string{"RUN_STARTED", "RUN_ERROR"}, "error_provider"})
	equal(t, "wrong key", u.start("agui", body{"threadId": "t", "messages": asking()}, body{"key": "wrong"})().Error.Status, 401)
}
