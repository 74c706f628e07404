package workspace

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"tollgate/internal/fault"
)

// Archive is a saved workspace as a tar.gz stream. Use it once, through Read, List or File.
type Archive struct {
	io.ReadCloser
}

func emptyArchive() *Archive {
	var archive bytes.Buffer
	_ = pack(nil, nil, &archive)
	return &Archive{io.NopCloser(&archive)}
}

// FileInfo is one entry of a workspace.
type FileInfo struct {
	Path string `json:"path"`
	// Type is file, folder or symlink.
	Type       string    `json:"type"`
	Size       int64     `json:"size"`
	Target     string    `json:"target,omitempty"`
	ModifiedAt time.Time `json:"modified_at"`
}

func infoOf(header *tar.Header) FileInfo {
	kind := map[byte]string{tar.TypeReg: "file", tar.TypeDir: "folder", tar.TypeSymlink: "symlink"}[header.Typeflag]
	return FileInfo{Path: header.Name, Type: kind, Size: header.Size, Target: header.Linkname, ModifiedAt: header.ModTime.UTC()}
}

// List returns the entries whose path starts with prefix and sorts after after, in order.
func (a *Archive) List(prefix, after string) ([]FileInfo, error) {
	var found []FileInfo
	err := eachEntry(a, func(header *tar.Header, _ io.Reader) error {
		if strings.HasPrefix(header.Name, prefix) && header.Name > after {
			found = append(found, infoOf(header))
		}
		return nil
	})
	slices.SortFunc(found, func(a, b FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return found, err
}

// File passes one file's content to send. It follows no symlink, so it cannot leave the workspace.
func (a *Archive) File(name string, send func(FileInfo, io.Reader) error) error {
	name, err := CleanPath(name)
	if err != nil {
		return err
	}
	errSent := errors.New("sent")
	err = eachEntry(a, func(header *tar.Header, content io.Reader) error {
		switch info := infoOf(header); {
		case info.Path != name:
			return nil
		case info.Type != "file":
			return fault.New(fault.Invalid, "not_a_file", "%q is a %s, not a file", name, info.Type)
		default:
			return errors.Join(send(info, content), errSent)
		}
	})
	if errors.Is(err, errSent) {
		return nil
	} else if err != nil {
		return err
	}
	return fault.Missing("file", name)
}

func eachEntry(in io.Reader, visit func(*tar.Header, io.Reader) error) error {
	zipped, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	// Headers and padding take up to a few KiB an entry. Without a bound, endless headers would never meet the size limit.
	bounded := io.LimitReader(zipped, MaxBytes+MaxFiles*8<<10)
	for archive := tar.NewReader(bounded); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum is verified only at the end of the stream. The padding that BSD tar adds after it is no gzip header.
			if _, err := io.Copy(io.Discard, bounded); !errors.Is(err, gzip.ErrHeader) {
				return err
			}
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}
