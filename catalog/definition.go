package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tollgate/internal/fault"
)

// MaxPromptChars is where an agent's body is cut.
const MaxPromptChars = 30_000

// Definition is a custom agent, from any of its three forms.
type Definition struct {
	DisplayName string `json:"display_name"`
	Description string `json:"description"`
	Prompt      string `json:"prompt"`
	// Tools are as written. Nil is every tool.
	Tools []string `json:"tools"`
	// Models are in order of preference.
	Models                 []string             `json:"models,omitempty"`
	Target                 string               `json:"target,omitempty"`
	DisableModelInvocation bool                 `json:"disable_model_invocation"`
	UserInvocable          bool                 `json:"user_invocable"`
	Metadata               map[string]any       `json:"metadata,omitempty"`
	Skills                 []string             `json:"skills,omitempty"`
	MCPServers             map[string]MCPServer `json:"mcp_servers,omitempty"`
	// Warnings are what the file says that has no effect here.
	Warnings []string `json:"warnings"`
}

// runsHere is false for an agent that is meant for an editor only.
func (d Definition) runsHere() bool { return d.Target != "vscode" }

// fields reads a YAML or JSON mapping. Keys match in any case and with any dashes or underscores,
// which is all that sets the three forms' names apart. The first error is kept.
type fields struct {
	path   string
	unread map[string]any
	report *report
}

type report struct {
	err      error
	warnings []string
}

func (r *report) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

var keySeparators = strings.NewReplacer("-", "", "_", "")

func (f fields) refuse(key, format string, args ...any) {
	if f.report.err == nil {
		f.report.err = fault.New(fault.Invalid, "invalid_agent", "%s%s %s", f.path, key, fmt.Sprintf(format, args...)).With("field", f.path+key)
	}
}

func (f fields) take(key string) (value any, given bool) {
	for name, candidate := range f.unread {
		if strings.EqualFold(keySeparators.Replace(strings.TrimSpace(name)), keySeparators.Replace(key)) {
			if given {
				f.refuse(key, "is given twice")
			}
			value, given = candidate, true
			delete(f.unread, name)
		}
	}
	return value, given
}

func (f fields) scalar(key string, value any) string {
	switch value.(type) {
	case nil:
		return ""
	case []any, map[string]any:
		f.refuse(key, "must be text")
		return ""
	}
	return fmt.Sprint(value)
}

func (f fields) text(key string) string {
	value, _ := f.take(key)
	return strings.TrimSpace(f.scalar(key, value))
}

func (f fields) flag(key string, byDefault bool) bool {
	switch strings.ToLower(f.text(key)) {
	case "":
		return byDefault
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	f.refuse(key, "must be true or false")
	return byDefault
}

// items reads a list as it is written. It is nil if the key is absent or null.
func (f fields) items(key string) []string {
	value, given := f.take(key)
	if value == nil {
		if given && key == "tools" {
			f.report.warn("%stools has no value, which grants every tool; write [] for none", f.path)
		}
		return nil
	}
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	items := []string{}
	for _, item := range values {
		items = append(items, f.scalar(key, item))
	}
	return items
}

// names is items for a list that may also be one string with separators.
func (f fields) names(key string) []string {
	items := f.items(key)
	if items == nil {
		return nil
	}
	names := []string{}
	for name := range strings.FieldsFuncSeq(strings.Join(items, ","), func(r rune) bool { return strings.ContainsRune(",;|\n", r) }) {
		if name = strings.Trim(name, " \t\u00a0'\"‘’“”"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (f fields) mapping(key string) map[string]any {
	value, _ := f.take(key)
	mapping, ok := value.(map[string]any)
	if !ok && value != nil {
		f.refuse(key, "must be a mapping of names to values")
	}
	return maps.Clone(mapping)
}

func (f fields) textMapping(key string) map[string]string {
	texts := map[string]string{}
	for name, value := range f.mapping(key) {
		texts[name] = f.scalar(key+"."+name, value)
	}
	return texts
}

func (f fields) warnOfUnread() {
	for _, key := range slices.Sorted(maps.Keys(f.unread)) {
		f.report.warn("unknown key %.100q is ignored", f.path+key)
	}
}

// define builds a Definition from front matter and its body, or from the SDK's JSON with no body.
func define(mapping map[string]any, body string) (Definition, error) {
	f := fields{unread: mapping, report: &report{warnings: []string{}}}
	d := Definition{
		DisplayName: cmp.Or(f.text("displayName"), f.text("name")),
		Description: f.text("description"),
		Prompt:      strings.TrimSpace(f.text("prompt") + "\n\n" + body),
		Tools:       f.names("tools"),
		Models:      f.names("model"),
		Target:      strings.ToLower(f.text("target")),
		// The newer key wins over infer, which it replaced.
		DisableModelInvocation: f.flag("disable-model-invocation", !f.flag("infer", true)),
		UserInvocable:          f.flag("user-invocable", true),
		Metadata:               f.mapping("metadata"),
		Skills:                 f.names("skills"),
		MCPServers:             readServers(f),
	}
	if _, given := f.take("hooks"); given {
		f.report.warn("hooks never run on this gateway")
	}
	for _, key := range []string{"disallowedTools", "allowed-tools"} {
		if _, given := f.take(key); given {
			f.report.warn("%s restricts nothing here: only tools decides what the agent may use", key)
		}
	}
	f.warnOfUnread()
	if prompt := []rune(d.Prompt); len(prompt) > MaxPromptChars {
		d.Prompt = string(prompt[:MaxPromptChars])
		f.report.warn("the body has %d characters and is cut at 30,000", len(prompt))
	}
	if !d.runsHere() {
		f.report.warn("target is vscode, so the agent is stored but cannot be run or delegated to here")
	} else if !slices.Contains([]string{"", "github-copilot", "both"}, d.Target) {
		f.report.warn("unknown target %.100q is ignored", d.Target)
	}
	d.Warnings = append(f.report.warnings, d.toolset().warnings...)
	return d, f.report.err
}
