package catalog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
)

// What is read of one workspace.
const (
	maxWorkspaceEntries = 200
	maxWorkspaceBytes   = 8 << 20
)

// Where a repository keeps its agents and skills. Of two with one name, the earlier folder wins.
var (
	AgentFolders = []string{".github/agents", ".github/copilot/agents", ".claude/agents"}
	SkillFolders = []string{".github/skills", ".claude/skills", ".agents/skills"}
)

var (
	agentSuffix = regexp.MustCompile(`(?i)(\.agent)?\.(md|json)$`)
	notInName   = regexp.MustCompile(`[^a-z0-9._-]+`)
)

// Set is the agents and skills of one scope, by name in lower case.
type Set struct {
	Agents map[string]Definition `json:"agents,omitempty"`
	Skills map[string]Skill      `json:"skills,omitempty"`
	// Problems name the files that could not be read.
	Problems []string `json:"problems,omitempty"`
}

func newSet() Set { return Set{Agents: map[string]Definition{}, Skills: map[string]Skill{}} }

// Empty reports whether there is nothing to keep.
func (s Set) Empty() bool { return len(s.Agents)+len(s.Skills)+len(s.Problems) == 0 }

// NameOfFile returns the name of the agent in a file, or "" if it is not an agent's.
func NameOfFile(file string) string {
	if !agentSuffix.MatchString(file) || strings.HasPrefix(file, ".") || strings.EqualFold(file, "README.md") {
		return ""
	}
	return Slug(agentSuffix.ReplaceAllString(file, ""))
}

// Slug turns a file's or folder's name into one that an agent or skill can have.
func Slug(name string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-._")
}

// CollectWorkspace reads the agents and skills of a workspace, whose content is untrusted.
func CollectWorkspace(dir string) Set {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Set{}
	}
	defer func() { _ = root.Close() }()
	c := collector{files: unblocked{root}, set: newSet()}
	c.each(AgentFolders, c.addAgent)
	c.each(SkillFolders, c.addSkill)
	return c.set
}

// unblocked opens without waiting: a running workflow can put a pipe where a file or folder was a moment ago.
type unblocked struct{ root *os.Root }

func (u unblocked) Open(name string) (fs.File, error) {
	file, err := u.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

type collector struct {
	files fs.FS
	set   Set
	bytes int
}

func (c *collector) each(folders []string, add func(name string, entry fs.DirEntry) error) {
	for _, folder := range folders {
		entries, _ := fs.ReadDir(c.files, folder)
		for _, entry := range entries {
			if len(c.set.Agents)+len(c.set.Skills)+len(c.set.Problems) >= maxWorkspaceEntries || c.bytes > maxWorkspaceBytes {
				c.set.Problems = append(c.set.Problems, fmt.Sprintf("%s: only %d agents and skills, or %d MiB, are read", folder, maxWorkspaceEntries, maxWorkspaceBytes>>20))
				return
			}
			name := path.Join(folder, entry.Name())
			if err := add(name, entry); err != nil {
				c.set.Problems = append(c.set.Problems, fmt.Sprintf("%s: %v", name, err))
			}
		}
	}
}

func (c *collector) addAgent(file string, entry fs.DirEntry) error {
	if entry.IsDir() {
		return errors.New("agents in a subfolder are not read; move them up")
	}
	name := NameOfFile(entry.Name())
	if _, taken := c.set.Agents[name]; name == "" || taken {
		return nil
	}
	data, err := readRegular(c.files, file, MaxAgentBytes)
	if err != nil {
		return err
	}
	c.bytes += len(data)
	d, err := Parse(data, strings.EqualFold(path.Ext(file), ".json"))
	if err == nil {
		c.set.Agents[name] = d
	}
	return err
}

func (c *collector) addSkill(folder string, entry fs.DirEntry) error {
	name := Slug(entry.Name())
	if _, taken := c.set.Skills[name]; !entry.IsDir() || name == "" || taken {
		return nil
	}
	files, err := ReadSkillFolder(c.files, folder)
	if err != nil {
		return err
	}
	for _, content := range files {
		c.bytes += len(content)
	}
	skill, err := NewSkill(name, files)
	if err == nil {
		c.set.Skills[name] = skill
	}
	return err
}

// ReadSkillFolder returns the regular files under folder, by their paths within it.
func ReadSkillFolder(from fs.FS, folder string) (map[string][]byte, error) {
	files, room := map[string][]byte{}, int64(MaxSkillBytes)
	err := fs.WalkDir(from, folder, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if len(files) == MaxSkillFiles {
			return fmt.Errorf("a skill may have %d files", MaxSkillFiles)
		}
		content, err := readRegular(from, file, room)
		files[strings.TrimPrefix(file, folder+"/")], room = content, room-int64(len(content))
		return err
	})
	return files, err
}

func readRegular(from fs.FS, file string, limit int64) ([]byte, error) {
	opened, err := from.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file, or passes the limit of %d KiB for an agent or %d MiB for a skill", path.Base(file), MaxAgentBytes>>10, MaxSkillBytes>>20)
	}
	return io.ReadAll(io.LimitReader(opened, limit))
}
