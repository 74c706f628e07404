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

// idleIfNothingRuns stands in for the idle event, which the runtime leaves out when its last task ends without waking
// the agent. It takes two looks in a row, since one may fall between a task's end and the turn that this starts.
func (t *turn) idleIfNothingRuns() {
	var activity *rpc.SessionActivity
	var list *rpc.TaskList
	quiet := t.session.runtime.call(context.Background(), answerTimeout, func(ctx context.Context) (err error) {
		// The runtime's own idea of activity leaves out background tasks.
		if list, err = t.session.remote.RPC.Tasks.List(ctx); err == nil {
			activity, err = t.session.remote.RPC.Metadata.Activity(ctx)
		}
		return err
	}) == nil
	if quiet {
		running, _, _ := t.sortTasks(list.Tasks)
		quiet = len(running) == 0 && !activity.HasActiveWork
	}
	t.update(func() {
		quiet = quiet && t.agentIdle && t.startedTasks
		if quiet && t.foundQuiet && !t.idle {
			t.idle, t.stirred = true, true
		}
		t.foundQuiet = quiet
	})
}

// cancelTasks ends all of the session's background work.
func (t *turn) cancelTasks() { t.cancelTasksUnless(func(_, _ bool) bool { return false }) }

// cancelTasksUnless ends the running tasks, unless spare, told whether a subagent or an overrunning command is among them, says so.
func (t *turn) cancelTasksUnless(spare func(subagent, overrunning bool) bool) {
	r, tasks := t.session.runtime, t.session.remote.RPC.Tasks
	var list *rpc.TaskList
	if r.call(context.Background(), answerTimeout, func(ctx context.Context) (err error) {
		list, err = tasks.List(ctx)
		return err
	}) != nil {
		return
	}
	running, subagent, overrunning := t.sortTasks(list.Tasks)
	if len(running) == 0 || spare(subagent, overrunning) {
		return
	}
	_ = r.call(context.Background(), answerTimeout, func(ctx context.Context) error {
		for _, id := range running {
			_, _ = tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: id})
		}
		return nil
	})
	if t.ctx.Err() == nil {
		t.stoppedCommands.Do(func() {
			t.emit("", agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseWarning, Text: "a command that the agent left running was stopped"})
		})
	}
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
	t.cancelTasks()
	if err := r.process.KillStrays(); err != nil {
		r.kill(err)
	}
}
