package workspace

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type zipEntry struct {
	name, content string
	mode          fs.FileMode
	flags         uint16
}

func zipOf(t *testing.T, entries ...zipEntry) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Flags: e.flags}
		if e.mode != 0 {
			header.SetMode(e.mode)
		}
		file, err := archive.CreateHeader(header)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(file, e.content)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func extractZip(t *testing.T, archive []byte) (dir string, err error) {
	t.Helper()
	dir = t.TempDir()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	return dir, Extract(root, ".", 0, bytes.NewReader(archive))
}

func TestAZipFromAnySystemIsExtracted(t *testing.T) {
	dir, err := extractZip(t, zipOf(t,
		zipEntry{name: `src\`}, zipEntry{name: `src\main.go`, content: "windows"}, zipEntry{name: "caf\x82.txt", content: "code page"},
		zipEntry{name: "run.sh", content: "unix", mode: 0o755}, zipEntry{name: "link", content: "run.sh", mode: fs.ModeSymlink | 0o777},
		zipEntry{name: "__MACOSX/._run.sh", content: "attributes"},
	))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"src/main.go": "windows", "café.txt": "code page", "link": "unix", "__MACOSX/._run.sh": ""} {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "run.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("run.sh is not executable: %v", err)
	}
}

func TestABadZipIsRefusedWithTheCause(t *testing.T) {
	whole := zipOf(t, zipEntry{name: "a", content: "intact"})
	for _, c := range []struct {
		archive []byte
		cause   string
	}{
		{zipOf(t, zipEntry{name: `..\a`}), "outside the workspace"},
		{zipOf(t, zipEntry{name: "a", flags: 1}), "password"},
		{whole[:len(whole)-10], "not a whole"},
		{bytes.Replace(whole, []byte("intact"), []byte("broken"), 1), "checksum"},
	} {
		if _, err := extractZip(t, c.archive); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("error %v, want %q", err, c.cause)
		}
	}
}
