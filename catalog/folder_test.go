package catalog

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAWorkspacesAgentsAreFoundOrWarnedOf(t *testing.T) {
	dir, file := t.TempDir(), &fstest.MapFile{Data: []byte("---\ndescription: Reviews\n---\nReview.")}
	if err := os.CopyFS(dir, fstest.MapFS{".github/agents/My Agent.agent.md": file, ".claude/agents/team/nested.md": file}); err != nil {
		t.Fatal(err)
	}
	set := CollectWorkspace(dir)
	if len(set.Problems) != 1 || !strings.Contains(set.Problems[0], ".claude/agents/team: agents in a subfolder") {
		t.Errorf("problems = %q", set.Problems)
	}
	var view View
	for name := range set.Agents {
		view.Agents = append(view.Agents, Agent{Name: name})
	}
	if found, err := view.Agent("My Agent"); err != nil || found.Name != "my-agent" {
		t.Errorf("found %q: %v", found.Name, err)
	}
}
