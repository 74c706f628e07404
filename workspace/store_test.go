package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"tollgate/internal/fault"
)

func TestAWorkspaceComesBackAsItWasSaved(t *testing.T) {
	store, err := OpenFolder(t.TempDir())
	dir, restored := t.TempDir(), t.TempDir()
	const script = "caf\xe9/run.sh"
	if err := errors.Join(err, os.Mkdir(filepath.Join(dir, "caf\xe9"), 0o755), os.WriteFile(filepath.Join(dir, script), []byte("one"), 0o700),
		os.Symlink("/etc/passwd", filepath.Join(dir, "link")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600)); err != nil {
		t.Fatal(err)
	}
	key, err := store.Save(t.Context(), "ses", dir, "")
	if err := errors.Join(err, store.Restore(t.Context(), key, restored)); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(filepath.Join(restored, script))
	target, _ := os.Readlink(filepath.Join(restored, "link"))
	if string(content) != "one" || target != "/etc/passwd" || syscall.Access(filepath.Join(restored, script), 1) != nil {
		t.Errorf("restored %q and a link to %q, or lost the execute bit", content, target)
	}
	if again, _ := store.Save(t.Context(), "ses", dir, key); again != key {
		t.Errorf("an unchanged workspace was saved as %s, not %s", again, key)
	}
	if err := errors.Join(store.Delete(t.Context(), key), store.Restore(t.Context(), key, t.TempDir())); !fault.Is(err, fault.Gone) {
		t.Errorf("restoring a deleted version gave %v", err)
	}
}
