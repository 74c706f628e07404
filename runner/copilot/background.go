package copilot

import (
	"context"
	"regexp"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// stillRunning is how the runtime reports a foreground command that has outlasted its initial wait of 30 s or more.
// It goes on to tell the model to end its answer and wait for the command.
var stillRunning = regexp.MustCompile(`<command with shellId: (.{1,200}?) is still running after \d+ seconds`)

// overrunningShell returns the shell that a tool's result says is still running its foreground command, or "".
func overrunningShell(result agent.Message) string {
	if result.Tool != "bash" {
		return ""
	}
	matches := stillRunning.FindAllStringSubmatch(result.Text, -1)
	if len(matches) == 0 {
		return ""
	}
	return matches[len(matches)-1][1]
}

func asksToDetach(arguments any) bool {
	args, _ := arguments.(map[string]any)
	return args["detach"] != nil && args["detach"] != false
}

// runningTasks is the session's background work.
type runningTasks struct {
	ids []string
	// subagent and overrunning say whether a subagent, or a command to wait for, is among them.
	subagent, overrunning bool
}

// listTasks finds no tasks if it fails.
func (t *turn) listTasks() (running runningTasks, err error) {
	var list *rpc.TaskList
	if err := t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) (err error) {
		list, err = t.session.remote.RPC.Tasks.List(ctx)
		return err
	}); err != nil {
		return running, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, task := range list.Tasks {
		switch task := task.(type) {
		case *rpc.TaskShellInfo:
			if task.Status == rpc.TaskStatusRunning {
				running.ids = append(running.ids, task.ID)
				running.overrunning = running.overrunning || t.overrunning[task.ID] && t.AwaitCommands != nil
			}
		case *rpc.TaskAgentInfo:
			if task.Status == rpc.TaskStatusRunning {
				running.ids, running.subagent = append(running.ids, task.ID), true
			}
		}
	}
	return running, nil
}

// idleIfNothingRuns stands in for the idle event, which the runtime leaves out when its last task ends without waking
// the agent. It takes two looks in a row, since one may fall between a task's end and the turn that this starts.
func (t *turn) idleIfNothingRuns() {
	quiet := t.nothingRuns()
	t.update(func() {
		quiet = quiet && t.agentIdle && t.startedTasks
		if quiet && t.sawNothingRunning && !t.idle {
			t.idle, t.hasNews = true, true
		}
		t.sawNothingRunning = quiet
	})
}

func (t *turn) nothingRuns() bool {
	// The runtime's own idea of activity leaves out background tasks.
	if running, err := t.listTasks(); err != nil || len(running.ids) > 0 {
		return false
	}
	var activity *rpc.SessionActivity
	err := t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) (err error) {
		activity, err = t.session.remote.RPC.Metadata.Activity(ctx)
		return err
	})
	return err == nil && !activity.HasActiveWork
}

// cancelAllTasks ends the session's background work.
func (t *turn) cancelAllTasks() {
	if running, _ := t.listTasks(); len(running.ids) > 0 {
		t.cancelTasks(running.ids)
	}
}

func (t *turn) cancelTasks(ids []string) {
	_ = t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) error {
		for _, id := range ids {
			_, _ = t.session.remote.RPC.Tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: id})
		}
		return nil
	})
	if t.ctx.Err() == nil {
		t.stoppedCommands.Do(func() {
			t.emit("", agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseWarning, Text: "a command that the agent left running was stopped"})
		})
	}
}

// endBackgroundWork leaves the runtime alone in its sandbox. It knows nothing of what a command put in the background.
func (t *turn) endBackgroundWork() {
	s, r, now := t.session, t.session.runtime, t.takeProgress()
	if !now.startedTasks || s.settings.access == agent.AccessNone || !r.isAlive() {
		return
	}
	s.unsettled = s.unsettled || now.hasNews
	t.cancelAllTasks()
	if err := r.process.KillStrays(); err != nil {
		r.kill(err)
	}
}
