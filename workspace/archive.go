package workspace

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"tollgate/internal/fault"
)

// Limits of one workspace.
const (
	MaxBytes = 1 << 30
	MaxFiles = 100_000
)

var errTooLarge = fault.New(fault.TooLarge, "workspace_too_large", "the workspace passed the limit of %d MiB or %d files", MaxBytes>>20, MaxFiles)

type entry struct {
	path string
	info fs.FileInfo
}

type listing []entry

// list finds the folders, files and symlinks under root. Pipes, sockets and devices are not kept.
// It does not use root.FS, which refuses names that are not UTF-8.
func list(root *os.Root) (listing, error) {
	var found listing
	var size int64
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		folder, err := root.OpenFile(folders[0], os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		names, err := folder.Readdirnames(-1)
		if err := errors.Join(err, folder.Close()); err != nil {
			return nil, err
		}
		slices.Sort(names)
		for _, name := range names {
			name = path.Join(folders[0], name)
			info, err := root.Lstat(name)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				continue
			}
			if info.IsDir() {
				folders = append(folders, name)
			}
			found = append(found, entry{name, info})
			if size += info.Size(); size > MaxBytes || len(found) > MaxFiles {
				return nil, errTooLarge
			}
		}
	}
	return found, nil
}

// fingerprint uses the change time, which a tool cannot set back as it can the modification time.
func (l listing) fingerprint() string {
	hash := sha256.New()
	for _, e := range l {
		_, _ = fmt.Fprintf(hash, "%q %v %d %v\n", e.path, e.info.Mode(), e.info.Size(), e.info.Sys().(*syscall.Stat_t).Ctim)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// Pack writes a folder as a tar.gz, within a workspace's limits.
func Pack(dir string, out io.Writer) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	entries, err := list(root)
	if err != nil {
		return err
	}
	return pack(root, entries, out)
}

func pack(root *os.Root, entries listing, out io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	for _, e := range entries {
		// A workflow's workspace is saved while its other branches go on, so a file may be gone by now.
		if err := packEntry(root, e, archive); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packEntry(root *os.Root, e entry, archive *tar.Writer) (err error) {
	header := &tar.Header{Name: e.path, Mode: int64(e.info.Mode().Perm()), ModTime: e.info.ModTime(), Typeflag: tar.TypeDir}
	switch e.info.Mode().Type() {
	case fs.ModeDir:
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = root.Readlink(e.path); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	// O_NONBLOCK, or a file swapped for a pipe since the listing would hang the open.
	file, err := root.OpenFile(e.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	now, err := file.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, min(e.info.Size(), now.Size())
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	return err
}

func unpack(root *os.Root, in io.Reader) error {
	return eachEntry(in, func(header *tar.Header, content io.Reader) error { return writeEntry(root, header, content) })
}
