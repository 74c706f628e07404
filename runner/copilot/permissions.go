package copilot

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// What the model is told of a refusal. With no such feedback, a refusal would end the turn.
const (
	refusedOutside  = "File tools may only use paths inside " + insideWorkspace + "."
	refusedByAccess = "This session's access level does not allow that."
	refusedUnsaved  = "The session could not be saved, so the tool was not run."
	refusedNoTurn   = "The run has ended."
)

// beforeTool holds every tool until the conversation that asks for it is stored.
func (s *session) beforeTool(input sdk.PreToolUseHookInput, _ sdk.HookInvocation) (*sdk.PreToolUseHookOutput, error) {
	reason := refusedNoTurn
	if t := s.runtime.enterTurn(s.id); t != nil {
		defer t.leave()
		reason = refusedOutside
		if s.writesInWorkspace(input) {
			reason = t.saveBeforeTool(input.ToolCallID)
		}
	}
	if reason == "" {
		return nil, nil // No output leaves the decision to the permission request.
	}
	return &sdk.PreToolUseHookOutput{PermissionDecision: "deny", PermissionDecisionReason: reason}, nil
}

var patchTarget = regexp.MustCompile(`(?m)^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)$`)

// writesInWorkspace checks a tool's own arguments, because the runtime asks no permission for its plan file in the home.
func (s *session) writesInWorkspace(input sdk.PreToolUseHookInput) bool {
	args, _ := input.ToolArgs.(map[string]any)
	var targets []string
	switch input.ToolName {
	case "create", "edit":
		target, _ := args["path"].(string)
		targets = append(targets, target)
	case "apply_patch":
		for _, value := range slices.AppendSeq([]any{input.ToolArgs}, maps.Values(args)) {
			patch, _ := value.(string)
			for _, match := range patchTarget.FindAllStringSubmatch(patch, -1) {
				targets = append(targets, strings.TrimSpace(match[1]))
			}
		}
	}
	return !slices.ContainsFunc(targets, func(target string) bool { return !inWorkspace(s.runtime.workspace(), target) })
}

func (s *session) onPermissionRequest(request sdk.PermissionRequest, _ sdk.PermissionInvocation) (rpc.PermissionDecision, error) {
	t := s.runtime.enterTurn(s.id)
	if t == nil {
		return &rpc.PermissionDecisionReject{Feedback: new(refusedNoTurn)}, nil
	}
	defer t.leave()
	toolCallID, reason := s.judge(request)
	if reason == "" {
		// The runtime goes on when a hook times out, so the checkpoint is confirmed here.
		reason = t.saveBeforeTool(toolCallID)
	}
	if reason != "" {
		return &rpc.PermissionDecisionReject{Feedback: &reason}, nil
	}
	return &rpc.PermissionDecisionApproveOnce{}, nil
}

// judge returns the tool call behind a request, and why it is refused, or "".
func (s *session) judge(request sdk.PermissionRequest) (toolCallID, reason string) {
	needs, confined := agent.AccessFull, true
	switch request := request.(type) {
	case *rpc.PermissionRequestRead:
		toolCallID, needs = valueOf(request.ToolCallID), agent.AccessRead
		confined = path.Dir(request.Path) == largeOutputDir && path.Clean(request.Path) == request.Path ||
			inWorkspace(s.runtime.workspace(), request.Path)
	case *rpc.PermissionRequestWrite:
		toolCallID, needs = valueOf(request.ToolCallID), agent.AccessWrite
		confined = inWorkspace(s.runtime.workspace(), request.FileName)
	case *rpc.PermissionRequestShell:
		toolCallID = valueOf(request.ToolCallID)
	default:
		return "", refusedByAccess
	}
	switch {
	case !s.settings.access.Includes(needs):
		return toolCallID, refusedByAccess
	case !confined:
		return toolCallID, refusedOutside
	}
	return toolCallID, ""
}

// inWorkspace follows a path as the sandbox would, links included, and reports whether it stays in the workspace.
// The path need not exist.
func inWorkspace(hostDir, name string) bool {
	root, err := os.OpenRoot(hostDir)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }()
	// The runtime may read a leading ~ as its home.
	if strings.HasPrefix(name, "~") {
		return false
	}
	const maxLinks = 40
	at, links := insideWorkspace, 0
	if path.IsAbs(name) {
		at = "/"
	}
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		relative, inside := strings.CutPrefix(next, insideWorkspace+"/")
		if !inside {
			if next != "/" && next != insideWorkspace {
				return false
			}
			at = next
			continue
		}
		target, err := root.Readlink(relative)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrNotExist):
			at = next
		case err != nil, links == maxLinks:
			return false
		default:
			links++
			rest = slices.Concat(strings.Split(target, "/"), rest)
			if path.IsAbs(target) {
				at = "/"
			}
		}
	}
	return at != "/"
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
