package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"tollgate/internal/filelock"
	"tollgate/internal/ids"
)

const scratchPrefix = "tollgate-"

// Replica is this process's identity. The kernel drops its file locks when it dies,
// so the next gateway on the machine knows that at once and need not wait for the lease.
type Replica struct {
	ID string
	// Scratch is an empty folder for the runtimes' homes and workspaces.
	Scratch string
	// Dead lists the replicas of this data folder that have exited without closing.
	Dead []string

	marker string
	locks  []filelock.Lock
}

// NewReplica marks this process as alive in dataDir, and clears what dead ones left there and in scratchRoot.
func NewReplica(dataDir, scratchRoot string) (*Replica, error) {
	markers := filepath.Join(dataDir, "replicas")
	if err := os.MkdirAll(markers, 0o700); err != nil {
		return nil, err
	}
	// One at a time, or a marker could be taken for dead between its creation and its lock.
	turn, err := filelock.Folder(markers)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	r := &Replica{ID: ids.New("rep")}
	r.marker, r.Scratch = filepath.Join(markers, r.ID), filepath.Join(scratchRoot, scratchPrefix+r.ID)
	r.Dead = sweep(markers, "", func(string, fs.FileInfo) bool { return true })
	sweep(scratchRoot, scratchPrefix, func(id string, info fs.FileInfo) bool {
		return slices.Contains(r.Dead, id) || time.Since(info.ModTime()) > time.Minute
	})
	// The sandbox's unprivileged user must pass through the scratch folder, but may not list it.
	for dir, mode := range map[string]fs.FileMode{r.marker: 0o700, r.Scratch: 0o711} {
		if err := errors.Join(os.Mkdir(dir, mode), os.Chmod(dir, mode)); err != nil {
			return nil, errors.Join(err, r.Close())
		}
		held, err := filelock.Folder(dir)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.locks = append(r.locks, held)
	}
	return r, nil
}

// Close removes the replica's folders.
func (r *Replica) Close() error {
	err := errors.Join(os.RemoveAll(r.Scratch), os.RemoveAll(r.marker))
	for _, held := range r.locks {
		held.Release()
	}
	r.locks = nil
	return err
}

// sweep removes this user's replica folders in dir that no process has locked, and returns their ids.
func sweep(dir, prefix string, settled func(id string, info fs.FileInfo) bool) (removed []string) {
	names, _ := fs.Glob(os.DirFS(dir), prefix+"rep_*")
	for _, name := range names {
		path, id := filepath.Join(dir, name), name[len(prefix):]
		info, err := os.Lstat(path)
		if err != nil || !info.IsDir() || !ids.Valid("rep", id) || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || !settled(id, info) {
			continue
		}
		if held, err := filelock.TryFolder(path); err == nil {
			_ = os.RemoveAll(path)
			held.Release()
			removed = append(removed, id)
		}
	}
	return removed
}
