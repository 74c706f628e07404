package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tollgate/agent"
	"tollgate/runner"
)

const maxServers = 16

// MCPServer is a server as an agent declares it, with its references to secrets unfilled.
type MCPServer struct {
	// Type is local, http or sse.
	Type      string            `json:"type"`
	Tools     []string          `json:"tools"`
	TimeoutMS int               `json:"timeout,omitempty"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Dir       string            `json:"cwd,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
}

// access is full for a local server, which is a program. A remote one needs only a sandbox of the session's own.
func (s MCPServer) access() agent.Access {
	if s.Type == "local" {
		return agent.AccessFull
	}
	return agent.AccessRead
}

func readServers(of fields) map[string]MCPServer {
	declared := of.mapping("mcp-servers")
	if len(declared) > maxServers {
		of.refuse("mcp-servers", "has %d servers; the limit is %d", len(declared), maxServers)
	}
	servers := map[string]MCPServer{}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		settings, ok := declared[name].(map[string]any)
		if !ok {
			of.refuse("mcp-servers."+name, "must be a mapping with a command or a url")
			continue
		}
		servers[name] = readServer(fields{path: "mcp-servers." + name + ".", unread: maps.Clone(settings), report: of.report})
	}
	return servers
}

func readServer(f fields) MCPServer {
	s := MCPServer{
		Type: strings.ToLower(f.text("type")), Tools: f.names("tools"),
		Command: f.text("command"), Args: f.items("args"), Env: f.textMapping("env"), Dir: cmp.Or(f.text("cwd"), f.text("workingDirectory")),
		URL: f.text("url"), Headers: f.textMapping("headers"),
	}
	timeout, err := strconv.ParseFloat(cmp.Or(f.text("timeout"), "0"), 64)
	if s.TimeoutMS = int(timeout); err != nil || s.TimeoutMS < 0 {
		f.refuse("timeout", "must be a number of milliseconds")
	}
	if len(s.Args) == 1 && strings.HasPrefix(s.Args[0], "-") && strings.Contains(s.Args[0], " ") {
		f.report.warn("%sargs is one argument with spaces in it; write a list for several", f.path)
	}
	f.warnOfUnread()
	switch {
	case s.Type == "local", s.Type == "stdio", s.Type == "" && s.URL == "":
		if s.Type = "local"; s.Command == "" {
			f.refuse("command", "is required for a local server")
		}
	case s.Type == "", s.Type == "http", s.Type == "sse":
		if s.Type = cmp.Or(s.Type, "http"); s.URL == "" {
			f.refuse("url", "is required for a remote server")
		}
	default:
		f.refuse("type", "must be local, http or sse")
	}
	return s
}

// repositoryPrefix marks the secrets that an agent file in a workspace may use, as GitHub's does for a repository.
// Whoever can write such a file, the model included, could otherwise read every secret of the tenant.
const repositoryPrefix = "COPILOT_MCP_"

var reference = regexp.MustCompile(`\$\{\{\s*((?i:secrets|vars))\.(\w+)\s*\}\}|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$([A-Za-z_]\w*)`)

// values fills references from a tenant's secrets and variables, whose names are in upper case, and from nothing else.
type values struct {
	secrets, variables map[string]string
	fromWorkspace      bool
	missing            []string
}

func (v *values) lookup(source, name string) (value string, found bool) {
	name = strings.ToUpper(name)
	if source != "vars" && (!v.fromWorkspace || strings.HasPrefix(name, repositoryPrefix)) {
		value, found = v.secrets[name]
	}
	if !found && source != "secrets" {
		value, found = v.variables[name]
	}
	return value, found
}

// fill makes one pass, so that a value which looks like a reference stays as it is.
func (v *values) fill(text string) string {
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		match := reference.FindStringSubmatch(written)
		name := match[2] + match[3] + match[5]
		value, found := v.lookup(strings.ToLower(match[1]), name)
		if fallback, has := strings.CutPrefix(match[4], ":-"); has {
			return cmp.Or(value, fallback)
		}
		if !found && !slices.Contains(v.missing, name) {
			v.missing = append(v.missing, name)
		}
		return value
	})
}

func (v *values) fillAll(texts map[string]string) map[string]string {
	filled := map[string]string{}
	for name, text := range texts {
		// GitHub's older syntax: the whole value is the secret's name.
		if strings.HasPrefix(text, repositoryPrefix) {
			text = "$" + text
		}
		filled[name] = v.fill(text)
	}
	return filled
}

func (s MCPServer) resolve(name string, tools []string, v *values) runner.MCPServer {
	resolved := runner.MCPServer{Name: name, Tools: tools, TimeoutMS: s.TimeoutMS}
	if s.Type != "local" {
		resolved.URL, resolved.SSE, resolved.Headers = v.fill(s.URL), s.Type == "sse", v.fillAll(s.Headers)
		return resolved
	}
	resolved.Command, resolved.Dir, resolved.Env = v.fill(s.Command), v.fill(s.Dir), v.fillAll(s.Env)
	for _, arg := range s.Args {
		resolved.Args = append(resolved.Args, v.fill(arg))
	}
	return resolved
}
