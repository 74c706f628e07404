package catalog

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"tollgate/internal/fault"
)

// Limits of a skill.
const (
	MaxSkillBytes = 4 << 20
	MaxSkillFiles = 200
	skillFile     = "SKILL.md"
)

// Skill is a folder of instructions and resources that agents load.
type Skill struct {
	Description string            `json:"description"`
	Files       map[string][]byte `json:"files"`
	Digest      string            `json:"digest"`
}

// NewSkill checks a skill's files. Its SKILL.md gets the name that the skill is stored under, by which the runtime finds it.
func NewSkill(name string, files map[string][]byte) (Skill, error) {
	skill, size := Skill{Files: map[string][]byte{}}, 0
	for file, content := range files {
		if !fs.ValidPath(file) || file == "." || len(file) > 255 || strings.ContainsRune(file, 0) {
			return Skill{}, fault.Field("files", "has %.200q, which is not a short relative path", file)
		}
		for parent := path.Dir(file); parent != "."; parent = path.Dir(parent) {
			if _, isFile := files[parent]; isFile {
				return Skill{}, fault.Field("files", "has %q both as a file and as a folder", parent)
			}
		}
		if strings.EqualFold(file, skillFile) {
			file = skillFile
		}
		skill.Files[file], size = content, size+len(content)
	}
	if size > MaxSkillBytes || len(files) > MaxSkillFiles {
		return Skill{}, fault.New(fault.TooLarge, "skill_too_large", "the skill is over the limit of %d MiB or %d files", MaxSkillBytes>>20, MaxSkillFiles)
	}
	if skill.Files[skillFile] == nil {
		return Skill{}, fault.Field("files", "must include %s", skillFile)
	}
	mapping, body, err := splitFrontMatter(skill.Files[skillFile])
	if err != nil {
		return Skill{}, err
	}
	f := fields{unread: mapping, report: &report{}}
	if skill.Description = f.text("description"); skill.Description == "" {
		return Skill{}, invalid("description is required in the front matter of %s", skillFile)
	}
	// Only these keys pass: others, such as allowed-tools and hooks, would grant what the run's access does not.
	skill.Files[skillFile] = fmt.Appendf(nil, "---\nname: %q\ndescription: %q\ndisable-model-invocation: %t\n---\n%s",
		name, skill.Description, f.flag("disable-model-invocation", false), body)
	hash := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(skill.Files)) {
		_, _ = fmt.Fprintf(hash, "%q %x\n", file, sha256.Sum256(skill.Files[file]))
	}
	skill.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	return skill, f.report.err
}
