package sessions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"os"

	"tollgate/agent"
	"tollgate/catalog"
	"tollgate/internal/fault"
	"tollgate/internal/runstore"
	"tollgate/tenants"
	"tollgate/workspace"
)

// SaveFiles stores a folder as a new version of a session's files. It returns nil if they are still as earlier has them.
func (k *Keeper) SaveFiles(ctx context.Context, sessionID, dir string, earlier runstore.Files) (*runstore.Files, error) {
	key, err := k.Workspaces.Save(ctx, sessionID, dir, earlier.Key)
	if err != nil || key == earlier.Key {
		return nil, fault.Wrap(err, "save the workspace")
	}
	saved := &runstore.Files{Key: key}
	if files := catalog.CollectWorkspace(dir); !files.Empty() {
		saved.AgentFiles, err = json.Marshal(files)
	}
	return saved, err
}

// ReadFiles passes read the files of a session as its last run or upload left them.
func (k *Keeper) ReadFiles(ctx context.Context, caller tenants.Caller, sessionID string, read func(*workspace.Archive) error) error {
	for retried := false; ; retried = true {
		sess, err := k.Store.Session(ctx, caller, sessionID)
		if err != nil {
			return err
		}
		archive, err := k.Workspaces.Open(ctx, sess.WorkspaceKey)
		// A run may have replaced that version a moment ago.
		if fault.Is(err, fault.Gone) && !retried {
			continue
		} else if err != nil {
			return err
		}
		return errors.Join(read(archive), archive.Close())
	}
}

var editSeed = maphash.MakeSeed()

// EditFiles applies edit to an idle session's files, wholly or not at all. It may call edit more than once, each time with the whole upload.
func (k *Keeper) EditFiles(ctx context.Context, caller tenants.Caller, sessionID string, upload io.Reader, edit func(*os.Root, io.Reader) error) error {
	found, err := k.Store.Session(ctx, caller, sessionID)
	if err == nil && caller.User != "" {
		// Files steer the agent, so a token that may change them must be one that could run it.
		err = errors.Join(caller.CheckAccess(agent.AccessRead), caller.CheckAccess(found.Access))
	}
	if err != nil {
		return err
	}
	spool, err := os.CreateTemp(k.ScratchDir, "upload-")
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(spool.Close(), os.Remove(spool.Name())) }()
	size, err := io.Copy(spool, upload)
	if err != nil {
		return err
	}
	// Uploads to one session take turns here instead of undoing each other's work, and few unpack at once.
	turn := &k.editTurns[maphash.String(editSeed, sessionID)%uint64(len(k.editTurns))]
	turn.Lock()
	defer turn.Unlock()
	const attempts = 20
	for range attempts {
		sess, err := k.Store.Session(ctx, caller, sessionID)
		if err := cmp.Or(err, sess.Busy()); err != nil {
			return err
		}
		done, err := k.tryEdit(ctx, sess, func(root *os.Root) error { return edit(root, io.NewSectionReader(spool, 0, size)) })
		if done || err != nil && !fault.Is(err, fault.Gone) {
			return err
		}
	}
	return fault.New(fault.Conflict, "session_busy", "the session's workspace keeps changing, or its saved version is missing")
}

// tryEdit reports false if the session changed meanwhile.
func (k *Keeper) tryEdit(ctx context.Context, sess runstore.Session, edit func(*os.Root) error) (bool, error) {
	dir, err := os.MkdirTemp(k.ScratchDir, "edit-")
	if err != nil {
		return false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	if err := k.Workspaces.Restore(ctx, sess.WorkspaceKey, dir); err != nil {
		return false, err
	}
	if err := edit(root); err != nil {
		return false, err
	}
	saved, err := k.SaveFiles(ctx, sess.ID, dir, runstore.Files{})
	if err != nil {
		return false, err
	}
	saved = cmp.Or(saved, &runstore.Files{})
	if changed, err := k.Store.ReplaceIdleFiles(ctx, sess.ID, sess.Version, saved.Key, saved.AgentFiles); err != nil {
		return false, fault.Wrap(err, "store the session's files")
	} else if changed == 0 {
		return false, k.Workspaces.Delete(ctx, saved.Key)
	}
	k.DeleteReplaced(ctx, sess.Files(), *saved)
	return true, nil
}

// DeleteReplaced deletes a version of a session's files that its row does not name.
func (k *Keeper) DeleteReplaced(ctx context.Context, replaced, current runstore.Files) {
	if replaced.Key == current.Key {
		return
	} else if err := k.Workspaces.Delete(ctx, replaced.Key); err != nil {
		k.Log.Warn("could not delete a replaced workspace version", "key", replaced.Key, "error", err)
	}
}
