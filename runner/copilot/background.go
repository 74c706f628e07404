package copilot

import (
	"context"
	"regexp"
	"time"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// idlePoll is how often the runtime is asked whether it still works, while the agent rests.
const idlePoll = time.Second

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

// commandWait is the agent's rest until an overrunning command ends. The zero value is no wait.
type commandWait struct {
	expired <-chan time.Time
	over    func()
}

func (w *commandWait) begin(await func() (time.Duration, func())) {
	if w.over == nil {
		limit, over := await()
		*w = commandWait{time.After(limit), over}
	}
}

func (w *commandWait) end() {
	if w.over != nil {
		w.over()
	}
	*w = commandWait{}
}

// idleIfNothingRuns stands in for the idle event, which the runtime leaves out when its last task ends without waking
// the agent. It takes two looks in a row, since one may fall between a task's end and the turn that this starts.
func (t *turn) idleIfNothingRuns() {
	var activity *rpc.SessionActivity
	err := t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) (err error) {
		activity, err = t.session.remote.RPC.Metadata.Activity(ctx)
		return err
	})
	t.update(func() {
		quiet := err == nil && !activity.HasActiveWork && t.agentIdle && t.startedTasks
		if quiet && t.foundQuiet && !t.idle {
			t.idle, t.stirred = true, true
		}
		t.foundQuiet = quiet
	})
}

// cancelTasks ends the session's background shells. Unless all is set, it leaves them to a subagent that still works,
// or to an overrunning command, which may depend on them. It reports whether it left them for such a command.
func (t *turn) cancelTasks(all bool) bool {
	tasks, awaited, stopped := t.session.remote.RPC.Tasks, false, false
	err := t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) error {
		list, err := tasks.List(ctx)
		if err != nil {
			return err
		}
		running, subagent, overrunning := t.sortTasks(list.Tasks)
		if !all && (subagent || overrunning) {
			awaited = !subagent
			return nil
		}
		stopped = len(running) > 0
		for _, id := range running {
			_, _ = tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: id})
		}
		return nil
	})
	if err == nil && stopped && t.ctx.Err() == nil {
		t.stoppedCommands.Do(func() {
			t.emit("", agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseWarning, Text: "a command that the agent left running was stopped"})
		})
	}
	return err == nil && awaited
}

// sortTasks returns the tasks that still run, and whether a subagent or a command to wait for is among them.
func (t *turn) sortTasks(tasks []rpc.TaskInfo) (running []string, subagent, overrunning bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, task := range tasks {
		switch task := task.(type) {
		case *rpc.TaskShellInfo:
			if task.Status == rpc.TaskStatusRunning {
				running = append(running, task.ID)
				overrunning = overrunning || t.overrunning[task.ID] && t.AwaitCommands != nil
			}
		case *rpc.TaskAgentInfo:
			if task.Status == rpc.TaskStatusRunning {
				running, subagent = append(running, task.ID), true
			}
		}
	}
	return running, subagent, overrunning
}

// endBackgroundWork leaves the runtime alone in its sandbox. It knows nothing of what a command put in the background.
func (t *turn) endBackgroundWork() {
	s, r, now := t.session, t.session.runtime, t.takeProgress()
	if !now.startedTasks || s.settings.access == agent.AccessNone || !r.isAlive() {
		return
	}
	s.unsettled = s.unsettled || now.stirred
	t.cancelTasks(true)
	if err := r.process.KillStrays(); err != nil {
		r.kill(err)
	}
}
