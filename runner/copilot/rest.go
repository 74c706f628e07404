package copilot

import (
	"context"
	"time"

	sdk "github.com/github/copilot-sdk/go"
)

const wakeNotice = "[Notice from the gateway: the command that you were waiting for has ended. Read its output with read_bash and go on.]"

// idlePoll is how often the runtime is asked whether it still works, while the agent rests.
const idlePoll = time.Second

// rest follows the time from the end of the main agent's answer until it wakes or the session is idle.
// It ends the agent's background commands, except while a subagent or an awaited command, which may depend on them, works.
type rest struct {
	turn *turn
	// unexamined is a change to the tasks during a wait. It is left until the next look, since it may wake the agent.
	unexamined bool
	lookAgain  <-chan time.Time
	// expired and waitOver are set while a command is awaited.
	expired  <-chan time.Time
	waitOver func()
	nudged   bool
}

func (r *rest) follow(now progress) {
	if now.idle || !now.agentIdle || !now.startedTasks {
		r.end()
		return
	}
	switch {
	case now.tasksChanged && r.waitOver != nil:
		r.unexamined, r.lookAgain = true, nil
	case now.tasksChanged:
		r.examine()
	}
	if r.lookAgain == nil {
		r.lookAgain = time.After(idlePoll)
	}
}

func (r *rest) examine() {
	running, _ := r.turn.listTasks()
	if running.subagent || running.overrunning {
		r.turn.commitNow()
	}
	switch {
	case len(running.ids) == 0, running.subagent:
	case running.overrunning:
		if r.waitOver == nil {
			limit, over := r.turn.AwaitCommands()
			r.expired, r.waitOver = time.After(limit), over
		}
	case r.waitOver != nil && !r.nudged && r.nudge():
	default:
		r.turn.cancelTasks(running.ids)
	}
}

// nudge tells the agent that its command has ended. While any other command runs, the runtime never does.
func (r *rest) nudge() bool {
	s := r.turn.session
	r.nudged, r.unexamined = true, true // Should the agent sleep on, the next look ends the commands.
	return s.runtime.call(r.turn.ctx, answerTimeout, func(ctx context.Context) error {
		_, err := s.remote.Send(ctx, sdk.MessageOptions{Prompt: wakeNotice})
		return err
	}) == nil
}

func (r *rest) look() {
	r.lookAgain = nil
	var resting bool
	r.turn.update(func() { resting = r.turn.agentIdle })
	if r.unexamined && resting {
		r.unexamined = false
		r.examine()
	}
	r.turn.idleIfNothingRuns()
}

// giveUp treats the overrunning commands like any other that is left in the background.
func (r *rest) giveUp() {
	r.end()
	r.turn.update(func() { clear(r.turn.overrunning); r.turn.tasksChanged = true })
}

func (r *rest) end() {
	if r.waitOver != nil {
		r.waitOver()
	}
	*r = rest{turn: r.turn}
}
