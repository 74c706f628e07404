package copilot

import (
	"cmp"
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
	t := s.runtime.enterTurn(s.id)
	if t == nil {
		return denyTool(refusedNoTurn), nil
	}
	defer t.leave()
	if reason := cmp.Or(t.saveBeforeTool(input.ToolCallID), t.prepareTargets(input.ToolName, input.ToolArgs)); reason != "" {
		return denyTool(reason), nil
	}
	if t.Approve != nil && s.isServerTool(input.ToolName) {
		// The runtime would ask no permission for a tool that its own server calls read-only.
		return &sdk.PreToolUseHookOutput{PermissionDecision: "ask"}, nil
	}
	return nil, nil // No output leaves the decision to the permission request.
}

// prepareTargets checks where a call writes, since the runtime asks no permission for its plan file in the home, and makes its folders.
func (t *turn) prepareTargets(tool string, arguments any) (refusal string) {
	s := t.session
	targets := s.resolveAll(s.writeTargets(tool, arguments))
	if slices.Contains(targets, "") {
		return refusedOutside
	} else if tool == "create" && s.settings.access.Includes(agent.AccessWrite) {
		t.makeFolders(targets)
	}
	return ""
}

func denyTool(reason string) *sdk.PreToolUseHookOutput {
	return &sdk.PreToolUseHookOutput{PermissionDecision: "deny", PermissionDecisionReason: reason}
}

var patchTarget = regexp.MustCompile(`(?m)^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)$`)

// writeTargets returns the paths that a call of a native file tool would write.
func (s *session) writeTargets(tool string, input any) (targets []string) {
	if s.isClientTool(tool) {
		return nil
	}
	args, _ := input.(map[string]any)
	switch tool {
	case "create", "edit":
		target, _ := args["path"].(string)
		targets = append(targets, target)
	case "apply_patch":
		for _, patch := range patchesIn(input) {
			for _, match := range patchTarget.FindAllStringSubmatch(patch, -1) {
				targets = append(targets, strings.TrimSpace(match[1]))
			}
		}
	}
	return targets
}

// patchesIn takes the input of apply_patch, which is free text or an object, depending on the model.
func patchesIn(input any) (patches []string) {
	args, _ := input.(map[string]any)
	for _, value := range slices.AppendSeq([]any{input}, maps.Values(args)) {
		if patch, is := value.(string); is {
			patches = append(patches, patch)
		}
	}
	return patches
}

// resolveAll returns where each path leads now, or "" for one that leaves the workspace.
func (s *session) resolveAll(names []string) (resolved []string) {
	for _, name := range names {
		resolved = append(resolved, resolveInWorkspace(s.runtime.workspace(), name))
	}
	return resolved
}

func (s *session) onPermissionRequest(request sdk.PermissionRequest, _ sdk.PermissionInvocation) (rpc.PermissionDecision, error) {
	t := s.runtime.enterTurn(s.id)
	if t == nil {
		return &rpc.PermissionDecisionReject{Feedback: new(refusedNoTurn)}, nil
	}
	defer t.leave()
	return decisionFor(t.permit(t.awaitToolCall(request), request)), nil
}

func decisionFor(refusal string) rpc.PermissionDecision {
	if refusal != "" {
		return &rpc.PermissionDecisionReject{Feedback: &refusal}
	}
	return &rpc.PermissionDecisionApproveOnce{}
}

func toolCallOf(request sdk.PermissionRequest) string {
	switch request := request.(type) {
	case *rpc.PermissionRequestRead:
		return valueOf(request.ToolCallID)
	case *rpc.PermissionRequestWrite:
		return valueOf(request.ToolCallID)
	case *rpc.PermissionRequestShell:
		return valueOf(request.ToolCallID)
	case *rpc.PermissionRequestMCP:
		return valueOf(request.ToolCallID)
	case *rpc.PermissionRequestHook:
		return valueOf(request.ToolCallID)
	}
	return ""
}

// judge returns why the session's access level refuses a request, or "".
func (s *session) judge(request sdk.PermissionRequest) (reason string) {
	needs, confined := agent.AccessFull, true
	switch request := request.(type) {
	case *rpc.PermissionRequestRead:
		needs = agent.AccessRead
		confined = request.Path == largeOutputDir || path.Dir(request.Path) == largeOutputDir && path.Clean(request.Path) == request.Path ||
			s.isSkillFile(request.Path) || inWorkspace(s.runtime.workspace(), request.Path)
	case *rpc.PermissionRequestWrite:
		needs = agent.AccessWrite
		confined = inWorkspace(s.runtime.workspace(), request.FileName)
	case *rpc.PermissionRequestShell:
	case *rpc.PermissionRequestMCP:
		if !s.allowsMCP(request.ServerName, request.ToolName) {
			return refusedByAccess
		}
		return ""
	case *rpc.PermissionRequestHook:
		if !s.isServerTool(request.ToolName) {
			return refusedByAccess
		}
		return ""
	default:
		return refusedByAccess
	}
	switch {
	case !s.settings.access.Includes(needs):
		return refusedByAccess
	case !confined:
		return refusedOutside
	}
	return ""
}

func inWorkspace(hostDir, name string) bool { return resolveInWorkspace(hostDir, name) != "" }

// resolveInWorkspace follows a path as the sandbox would, links included. It returns "" if the path leaves the workspace.
// The path need not exist.
func resolveInWorkspace(hostDir, name string) string {
	root, err := os.OpenRoot(hostDir)
	if err != nil {
		return ""
	}
	defer func() { _ = root.Close() }()
	// The runtime may read a leading ~ as its home.
	if strings.HasPrefix(name, "~") {
		return ""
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
				return ""
			}
			at = next
			continue
		}
		target, err := root.Readlink(relative)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrNotExist):
			at = next
		case err != nil, links == maxLinks:
			return ""
		default:
			links++
			rest = slices.Concat(strings.Split(target, "/"), rest)
			if path.IsAbs(target) {
				at = "/"
			}
		}
	}
	if at == "/" {
		return ""
	}
	return at
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
