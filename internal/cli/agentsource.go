package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tollgate/catalog"
)

var (
	pluginManifests = []string{"plugin.json", ".plugin/plugin.json", ".github/plugin/plugin.json", ".claude-plugin/plugin.json"}
	// A plugin's other parts, as keys of its manifest and as files.
	unusedPluginKeys  = []string{"commands", "hooks", "mcpServers", "lspServers"}
	unusedPluginFiles = []string{"commands", "hooks.json", "hooks/hooks.json", ".mcp.json", "lsp.json"}
)

// agentSource is what an import found on disk. It reads through a root, so that a stranger's plugin cannot have other files uploaded.
type agentSource struct {
	root *os.Root
	// entries has the skills first, since agents refer to them.
	entries  []sourceEntry
	warnings []string
}

// sourceEntry is an agent's file or a skill's folder, or with err a path that cannot be imported.
type sourceEntry struct {
	path, name string
	skill      bool
	err        error
}

// openAgentSource finds the agents and skills at a path. The caller closes its root.
func openAgentSource(location string) (*agentSource, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(location)
	if location, err = filepath.EvalSymlinks(location); err != nil {
		return nil, err
	}
	s, folder := &agentSource{}, location
	if !info.IsDir() {
		folder = filepath.Dir(location)
	}
	if s.root, err = os.OpenRoot(folder); err != nil {
		return nil, err
	}
	switch {
	case info.IsDir():
		err = s.findInFolder()
	case name == "plugin.json" || strings.EqualFold(name, "SKILL.md"):
		err = fmt.Errorf("%s is not an agent: give the folder of the plugin, or the one that has the skills folder", name)
	case catalog.NameOfFile(name) != "":
		s.add(sourceEntry{path: filepath.Base(location), name: catalog.NameOfFile(name)})
	}
	if err == nil && len(s.entries) == 0 {
		err = fmt.Errorf("found no agent or skill at %s: an agent is NAME.agent.md, NAME.md or NAME.json", location)
	}
	if err != nil {
		return nil, errors.Join(err, s.root.Close())
	}
	return s, nil
}

func (s *agentSource) exists(name string) bool {
	_, err := s.root.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *agentSource) existing(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.exists(name) })
}

func (s *agentSource) findInFolder() (err error) {
	agents, skills := s.existing(catalog.AgentFolders...), s.existing(catalog.SkillFolders...)
	if manifests := s.existing(pluginManifests...); len(manifests) > 0 {
		if agents, skills, err = s.readManifest(manifests[0]); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(s.root.Name(), manifests[0]), err)
		}
	} else if len(agents)+len(skills) == 0 {
		if agents, skills = s.existing("agents"), s.existing("skills"); len(agents) == 0 {
			agents = []string{"."}
		}
	}
	for _, location := range skills {
		s.findSkills(location)
	}
	for _, location := range agents {
		s.findAgents(location)
	}
	return nil
}

func (s *agentSource) readManifest(file string) (agents, skills []string, err error) {
	data, err := s.readFile(file)
	if err != nil {
		return nil, nil, err
	}
	var manifest map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &manifest); err != nil {
		return nil, nil, fmt.Errorf("not a JSON object: %w", err)
	}
	unused := slices.DeleteFunc(slices.Clone(unusedPluginKeys), func(key string) bool { return manifest[key] == nil })
	if unused = slices.Compact(slices.Sorted(slices.Values(append(unused, s.existing(unusedPluginFiles...)...)))); len(unused) > 0 {
		s.warnings = append(s.warnings, "only a plugin's agents and skills are imported, not its "+strings.Join(unused, ", "))
	}
	if agents, err = s.manifestPaths(manifest, "agents"); err != nil {
		return nil, nil, err
	}
	skills, err = s.manifestPaths(manifest, "skills")
	return agents, skills, err
}

// manifestPaths reads a path or a list of them. The default is the folder that is named as the key is.
func (s *agentSource) manifestPaths(manifest map[string]json.RawMessage, key string) ([]string, error) {
	if manifest[key] == nil || string(manifest[key]) == "null" {
		return s.existing(key), nil
	}
	paths := make([]string, 1)
	if json.Unmarshal(manifest[key], &paths[0]) != nil && json.Unmarshal(manifest[key], &paths) != nil {
		return nil, fmt.Errorf("%s must be a path or a list of paths", key)
	}
	for i, written := range paths {
		if paths[i] = path.Clean(strings.ReplaceAll(written, `\`, "/")); !fs.ValidPath(paths[i]) {
			return nil, fmt.Errorf("%s has %q, which leads outside the plugin", key, written)
		}
	}
	return paths, nil
}

// findSkills takes a skill's folder, or a folder of them.
func (s *agentSource) findSkills(folder string) {
	children, err := fs.ReadDir(s.root.FS(), folder)
	isSkill := slices.ContainsFunc(children, func(child fs.DirEntry) bool { return strings.EqualFold(child.Name(), "SKILL.md") })
	if err != nil || isSkill {
		s.add(sourceEntry{path: folder, name: catalog.Slug(path.Base(folder)), skill: true, err: err})
		return
	}
	for _, child := range children {
		if !child.Type().IsRegular() && !strings.HasPrefix(child.Name(), ".") {
			s.add(sourceEntry{path: path.Join(folder, child.Name()), name: catalog.Slug(child.Name()), skill: true})
		}
	}
}

// findAgents takes an agent's file, or a folder of them.
func (s *agentSource) findAgents(location string) {
	if info, err := s.root.Stat(location); err != nil || !info.IsDir() {
		s.add(sourceEntry{path: location, name: catalog.NameOfFile(path.Base(location)), err: err})
		return
	}
	children, err := fs.ReadDir(s.root.FS(), location)
	if err != nil {
		s.add(sourceEntry{path: location, err: err})
	}
	for _, child := range children {
		file, extension := path.Join(location, child.Name()), strings.ToLower(path.Ext(child.Name()))
		switch {
		case strings.HasPrefix(child.Name(), "."), strings.EqualFold(child.Name(), "README.md"):
		case child.IsDir() && file != "skills":
			s.warnings = append(s.warnings, fmt.Sprintf("the folder %s is not searched for agents", file))
		case extension == ".md", extension == ".json":
			s.add(sourceEntry{path: file, name: catalog.NameOfFile(child.Name())})
		}
	}
}

// add refuses every entry of a name that two paths get, since either could be the one that is meant.
func (s *agentSource) add(entry sourceEntry) {
	if entry.name == "" && entry.err == nil {
		entry.err = errors.New("its name needs a letter from a to z or a digit, and an agent's must end in .md or .json")
	}
	for i, other := range s.entries {
		if other.skill == entry.skill && other.path == entry.path {
			return
		}
		if other.skill == entry.skill && other.name == entry.name && entry.name != "" {
			entry.err = fmt.Errorf("%s and %s both get the name %q; rename one", other.path, entry.path, entry.name)
			s.entries[i].err = entry.err
		}
	}
	s.entries = append(s.entries, entry)
}

func (s *agentSource) readFile(name string) ([]byte, error) {
	info, err := s.root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > catalog.MaxAgentBytes {
		return nil, fmt.Errorf("not a regular file of at most %d KiB", catalog.MaxAgentBytes>>10)
	}
	return s.root.ReadFile(name)
}
