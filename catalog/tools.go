package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tollgate/agent"
)

// toolGroup is native tools and the names that agent files use for them.
type toolGroup struct {
	access  agent.Access
	native  []string
	aliases string
}

// toolGroups has the documented aliases first, then VS Code's names for the same abilities. Aliases are in lower case.
var toolGroups = []toolGroup{
	{agent.AccessFull, []string{"bash", "read_bash", "stop_bash", "list_bash"},
		"execute shell bash powershell runcommands runinterminal terminalcommand execute/runinterminal runcommands/runinterminal execute/*"},
	{agent.AccessRead, []string{"view"}, "read notebookread readfile read/readfile search/readfile read/*"},
	{agent.AccessWrite, []string{"create", "edit", "apply_patch"},
		"edit multiedit write notebookedit editfiles createfile edit/editfiles edit/createfile edit/*"},
	{agent.AccessRead, []string{"grep", "glob", "rg"},
		"search grep glob codebase filesearch textsearch search/codebase search/filesearch search/textsearch search/*"},
	{agent.AccessRead, []string{"task", "read_agent", "list_agents", "write_agent"}, "agent custom-agent task runsubagent agent/runsubagent agent/*"},
	{agent.AccessRead, []string{"update_todo"}, "todo todos todowrite"},
	{agent.AccessRead, []string{"skill"}, "skills"},
}

var webTools = []string{"web", "websearch", "webfetch", "web_fetch", "web_search", "fetch", "web/fetch"}

// toolset is what a Definition's tools come to.
type toolset struct {
	all    bool
	native []string
	// servers maps an MCP server's name to its tools that the agent may call, or to "*" alone.
	servers map[string][]string
	// access is the least level at which all of them work.
	access   agent.Access
	warnings []string
}

func (t *toolset) need(access agent.Access) {
	if !t.access.Includes(access) {
		t.access = access
	}
}

func (d Definition) toolset() toolset {
	t := toolset{all: d.Tools == nil || slices.Contains(d.Tools, "*"), servers: map[string][]string{}, access: agent.AccessNone}
	var unknown []string
	for _, name := range d.Tools {
		switch {
		case name == "*", t.addFromServer(name, d.MCPServers, true), t.addNative(name), t.addFromServer(name, d.MCPServers, false):
		case slices.Contains(webTools, strings.ToLower(name)):
			t.warnings = append(t.warnings, fmt.Sprintf("tool %q is not available: sessions have no web tools", name))
		default:
			unknown = append(unknown, fmt.Sprintf("%.100q", name))
		}
	}
	if len(unknown) > 0 {
		t.warnings = append(t.warnings, "unknown tools are ignored: "+strings.Join(unknown, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(d.MCPServers)) {
		if t.all {
			t.grant(name, d.MCPServers[name], "*")
		}
		if len(t.servers[name]) == 0 {
			t.warnings = append(t.warnings, fmt.Sprintf("MCP server %q is not started, because tools names none of its tools; add %s/*", name, name))
		}
	}
	if t.all {
		t.need(agent.AccessFull)
	}
	slices.Sort(t.native)
	t.native = slices.Compact(t.native)
	return t
}

func (t *toolset) addNative(name string) bool {
	name = strings.ToLower(name)
	for _, group := range toolGroups {
		switch {
		case slices.Contains(strings.Fields(group.aliases), name):
			t.native = append(t.native, group.native...)
		case slices.Contains(group.native, name):
			t.native = append(t.native, name)
		default:
			continue
		}
		t.need(group.access)
		return true
	}
	return false
}

// addFromServer takes server/tool and server/* if qualified, and otherwise a server's name or a tool that a server lists.
func (t *toolset) addFromServer(name string, servers map[string]MCPServer, qualified bool) (found bool) {
	for serverName, server := range servers {
		prefix := serverName + "/"
		switch {
		case qualified && len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix):
			found = t.grant(serverName, server, name[len(prefix):]) || found
		case !qualified && strings.EqualFold(name, serverName):
			found = t.grant(serverName, server, "*") || found
		case !qualified && slices.Contains(server.Tools, name):
			found = t.grant(serverName, server, name) || found
		}
	}
	return found
}

// grant gives the agent one tool of a server, or all for "*", within the server's own list.
func (t *toolset) grant(name string, server MCPServer, tool string) bool {
	tools := []string{tool}
	if server.Tools != nil && !slices.Contains(server.Tools, "*") {
		tools = slices.DeleteFunc(slices.Clone(server.Tools), func(listed string) bool { return tool != "*" && listed != tool })
	}
	if len(tools) == 0 {
		return false
	}
	granted := slices.Compact(slices.Sorted(slices.Values(append(t.servers[name], tools...))))
	if slices.Contains(granted, "*") {
		granted = []string{"*"}
	}
	t.servers[name] = granted
	t.need(server.access())
	return true
}
