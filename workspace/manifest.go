package workspace

// A saved version is a manifest and packs, all named after their session:
//
//	<session>-<generation>-<random>.manifest    JSON: the pages, and the size of each pack that the version needs
//	<session>-<generation>-<random>-<n>.pack    blobs, each a zstd frame
//
// A blob is a chunk of a file, or a page: the JSON of some entries, in order of path. Blobs are known by their SHA-256,
// so a version stores only those that the one before it lacks. The first release saved <session>-<hash>.tar.gz instead.

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type manifest struct {
	Pages []page           `json:"pages"`
	Packs map[string]int64 `json:"packs"`
}

// page has the entries from First up to the next page's.
type page struct {
	First rawText `json:"first"`
	Blob  blobRef `json:"blob"`
}

type blobRef struct {
	Hash   string `json:"hash"`
	Pack   string `json:"pack"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

// entry is a file, folder or symlink. Modified is in nanoseconds since 1970.
type entry struct {
	Path     rawText     `json:"path"`
	Mode     fs.FileMode `json:"mode"`
	Modified int64       `json:"modified"`
	Size     int64       `json:"size,omitempty"`
	Target   rawText     `json:"target,omitempty"`
	Chunks   []blobRef   `json:"chunks,omitempty"`
}

func (e entry) equal(other entry) bool {
	return e.Path == other.Path && e.Mode == other.Mode && e.Modified == other.Modified && e.Target == other.Target && slices.Equal(e.Chunks, other.Chunks)
}

func byPath(a, b entry) int { return strings.Compare(string(a.Path), string(b.Path)) }

// rawText is a path. It is escaped, because JSON would spoil one that is not UTF-8.
type rawText string

func (t rawText) MarshalText() ([]byte, error) { return []byte(url.PathEscape(string(t))), nil }

func (t *rawText) UnmarshalText(escaped []byte) error {
	text, err := url.PathUnescape(string(escaped))
	*t = rawText(text)
	return err
}

// paginate breaks at paths that their own hash picks, so that a new or deleted entry changes one page and moves no others.
func paginate(entries []entry) (pages [][]entry) {
	const average, most = 256, 2048
	start := 0
	for i := 1; i <= len(entries); i++ {
		if i == len(entries) || i-start == most || crc32.ChecksumIEEE([]byte(entries[i].Path))%average == 0 {
			pages, start = append(pages, entries[start:i]), i
		}
	}
	return pages
}

const manifestSuffix = ".manifest"

// objectName also matches the temporary name under which a folder has an object while it is written.
var objectName = regexp.MustCompile(`^(.*-)((\d+)-[A-Z2-7]{26})(-\d+\.pack|\.manifest)`)

// prefixOf spreads sessions by the random end of their ids. A folder for each would stay behind when it is deleted.
func prefixOf(sessionID string) string { return sessionID[len(sessionID)-3:] + "/" + sessionID + "-" }

// parseKey returns the prefix of an object's session, the save that wrote it and its generation, which for a tar.gz is 0.
func parseKey(key string) (prefix, save string, generation int) {
	parts := objectName.FindStringSubmatch(key)
	if parts == nil {
		return "", "", 0
	}
	generation, _ = strconv.Atoi(parts[3])
	return parts[1], parts[2], generation
}

// nextSave names the save that follows a version.
func nextSave(previous string) string {
	_, _, generation := parseKey(previous)
	return fmt.Sprintf("%d-%s", generation+1, rand.Text())
}
