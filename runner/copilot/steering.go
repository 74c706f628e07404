package copilot

import (
	"context"
	"regexp"
	"strings"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// steeringSource, with an id after it, marks a steering message in the runtime's events. This CLI does not echo a clientTurnId.
const steeringSource = "command-"

// steer sends the messages that are to join the turn. It reports false if that must wait. A call that waits for an answer
// may be parked. And the runtime queues what it gets as a turn starts or ends, so that a later batch could overtake it.
func (t *turn) steer() (done bool, err error) {
	t.mu.Lock()
	waits := len(t.waiting) > 0 || !t.prompted || len(t.steering) > 0
	t.mu.Unlock()
	if waits {
		return false, nil
	}
	batch := rpc.SendMessagesRequest{Mode: new(rpc.SendModeImmediate)}
	for _, message := range t.TakeSteering(t.ctx) {
		t.update(func() { t.steering[message.Event.MessageID] = message.Event })
		batch.Messages = append(batch.Messages, rpc.SendMessageItem{Prompt: message.Prompt, Source: new(steeringSource + message.Event.MessageID)})
	}
	if batch.Messages == nil {
		return true, nil
	} else if err := t.session.runtime.call(t.ctx, startTimeout, func(ctx context.Context) error {
		_, err := t.session.remote.RPC.SendMessages(ctx, &batch)
		return err
	}); err != nil && t.ctx.Err() == nil {
		return true, runtimeStop("to take a message", err)
	}
	return true, nil
}

// steered returns the event of a message that the runtime has now put in the conversation. The caller holds the turn's lock.
func (t *turn) steered(data *rpc.UserMessageData) agent.Message {
	event, sent := t.steering[strings.TrimPrefix(valueOf(data.Source), steeringSource)]
	if sent {
		// If the agent had just finished, this starts it again.
		t.idle, t.agentIdle = false, false
		delete(t.steering, event.MessageID)
	}
	return event
}

// steeringID is found only as a member of an event, since in any text its quotes are escaped.
var steeringID = regexp.MustCompile(`"source":"` + steeringSource + `(\w{1,64})"`)

// steeringIn returns the ids of the steering messages in a part of a conversation.
func steeringIn(events []byte) (ids []string) {
	for _, match := range steeringID.FindAllSubmatch(events, maxTracked) {
		ids = append(ids, string(match[1]))
	}
	return ids
}
