package workspace

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"tollgate/internal/fault"
)

func archiveOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
		_, _ = archive.Write([]byte("x"))
	}
	_, _ = archive.Close(), zipped.Close()
	return out.Bytes()
}

func TestNoArchiveLeadsOutsideTheWorkspace(t *testing.T) {
	outside := t.TempDir()
	file := func(name string) tar.Header { return tar.Header{Name: name, Size: 1, Mode: 0o644} }
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	whole := archiveOf(file("a"))
	for name, c := range map[string]struct {
		archive []byte
		cause   string
	}{
		"dot dot":           {archiveOf(file("a/../../x")), "outside"},
		"absolute":          {archiveOf(file(outside + "/x")), "outside"},
		"through a symlink": {archiveOf(link("l", outside), file("l/x")), "l/x"},
		"up a symlink":      {archiveOf(link("l", ".."), file("l/x")), "l/x"},
		"hard link":         {archiveOf(tar.Header{Name: "h", Typeflag: tar.TypeLink, Linkname: "../x"}), "outside"},
		"device":            {archiveOf(tar.Header{Name: "d", Typeflag: tar.TypeChar}), "device"},
		"too deep":          {archiveOf(file(strings.Repeat("d/", MaxPathDepth) + "x")), "limit"},
		"too large":         {archiveOf(tar.Header{Name: "big", Size: MaxBytes + 1}), "limit"},
		"cut short":         {whole[:len(whole)-4], "tar.gz"},
		"not gzip":          {[]byte("PK a zip file"), "tar.gz"},
		"over a symlink":    {archiveOf(link("l", outside+"/x"), file("l")), ""},
	} {
		dir := filepath.Join(outside, "workspace")
		_ = os.Mkdir(dir, 0o700)
		root, _ := os.OpenRoot(dir)
		err := Extract(root, "", 0, bytes.NewReader(c.archive))
		refused := fault.Is(err, fault.Invalid) || fault.Is(err, fault.TooLarge)
		if c.cause == "" && err != nil || c.cause != "" && (!refused || !strings.Contains(err.Error(), c.cause)) {
			t.Errorf("%s: error %v, want %q", name, err, c.cause)
		}
		_, _ = root.Close(), os.RemoveAll(dir)
		if left, _ := os.ReadDir(outside); len(left) > 0 {
			t.Fatalf("%s wrote %v outside", name, left)
		}
	}
}

func TestArchivesUnpackAsTarWouldUnpackThem(t *testing.T) {
	dir := t.TempDir()
	root, _ := os.OpenRoot(dir)
	defer root.Close()
	_, _ = root.Mkdir("src", 0o755), root.Symlink("src", "lib")
	archive := archiveOf(tar.Header{Name: "./lib/", Typeflag: tar.TypeDir}, tar.Header{Name: "./lib/a", Size: 1})
	if err := Extract(root, "", 1, bytes.NewReader(append(archive, make([]byte, 512)...))); err != nil {
		t.Fatal(err)
	}
	if found, _ := filepath.Glob(dir + "/*/a"); len(found) != 1 || found[0] != dir+"/lib/a" {
		t.Errorf("the file is at %q, want only lib/a", found)
	}
	if err := Extract(root, "", 3, bytes.NewReader(archive)); !fault.Is(err, fault.Invalid) {
		t.Errorf("stripping a file away gave %v", err)
	}
}

func TestOnlyRealMacOSAttributesAreLeftOut(t *testing.T) {
	dir := t.TempDir()
	root, _ := os.OpenRoot(dir)
	defer root.Close()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	_ = archive.AddFS(fstest.MapFS{"._twin": {Data: []byte("\x00\x05\x16\x07\x00\x02")}, "._keep": {Data: []byte("tracked"), Mode: 0o644}})
	_, _ = archive.Close(), zipped.Close()
	if err := Extract(root, "", 0, &out); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(dir)
	if kept, _ := root.ReadFile("._keep"); len(entries) != 1 || string(kept) != "tracked" {
		t.Errorf("unpacked %v, with %q", entries, kept)
	}
}
