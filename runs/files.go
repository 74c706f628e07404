package runs

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"os"

	"tollgate/agent"
	"tollgate/catalog"
	"tollgate/internal/fault"
	"tollgate/tenants"
	"tollgate/workspace"
)

// savedWorkspace is a version of a session's files, as its row records it.
type savedWorkspace struct {
	key string
	// agentFiles is the JSON of the agent and skill files among them.
	agentFiles []byte
}

// saveWorkspace archives dir, unless it is still as earlier was saved.
func (s *Service) saveWorkspace(ctx context.Context, sessionID, dir string, earlier savedWorkspace) (savedWorkspace, error) {
	key, err := s.Workspaces.Save(ctx, sessionID, dir, earlier.key)
	if err != nil || key == earlier.key {
		return earlier, err
	}
	saved := savedWorkspace{key: key}
	if files := catalog.CollectWorkspace(dir); !files.Empty() {
		saved.agentFiles, err = json.Marshal(files)
	}
	return saved, err
}

// ReadWorkspace passes read the files of a session as its last run or upload left them.
func (s *Service) ReadWorkspace(ctx context.Context, caller tenants.Caller, sessionID string, read func(*workspace.Archive) error) error {
	for retried := false; ; retried = true {
		sess, err := s.findSession(ctx, caller, Request{SessionID: sessionID})
		if err != nil {
			return err
		}
		archive, err := s.Workspaces.Open(ctx, sess.workspace.key)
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

// EditWorkspace applies edit to an idle session's files, wholly or not at all. It may call edit more than once, each time with the whole upload.
func (s *Service) EditWorkspace(ctx context.Context, caller tenants.Caller, sessionID string, upload io.Reader, edit func(*os.Root, io.Reader) error) error {
	found, err := s.Session(ctx, caller, sessionID)
	if err == nil && caller.User != "" {
		// Files steer the agent, so a token that may change them must be one that could run it.
		err = errors.Join(caller.CheckAccess(agent.AccessRead), caller.CheckAccess(valueOr(found.Access, "")))
	}
	if err != nil {
		return err
	}
	spool, err := os.CreateTemp(s.ScratchDir, "upload-")
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(spool.Close(), os.Remove(spool.Name())) }()
	size, err := io.Copy(spool, upload)
	if err != nil {
		return err
	}
	// Uploads to one session take turns here instead of undoing each other's work, and few unpack at once.
	turn := &s.editTurns[maphash.String(editSeed, sessionID)%uint64(len(s.editTurns))]
	turn.Lock()
	defer turn.Unlock()
	const attempts = 20
	for range attempts {
		sess, err := s.findSession(ctx, caller, Request{SessionID: sessionID})
		if err != nil {
			return err
		}
		if sess.activeRun != nil {
			return sessionBusy().With("run_id", *sess.activeRun)
		}
		done, err := s.tryEdit(ctx, sess, func(root *os.Root) error { return edit(root, io.NewSectionReader(spool, 0, size)) })
		if done || err != nil && !fault.Is(err, fault.Gone) {
			return err
		}
	}
	return fault.New(fault.Conflict, "session_busy", "the session's workspace keeps changing, or its saved version is missing")
}

// tryEdit reports false if the session changed meanwhile.
func (s *Service) tryEdit(ctx context.Context, sess session, edit func(*os.Root) error) (bool, error) {
	dir, err := os.MkdirTemp(s.ScratchDir, "edit-")
	if err != nil {
		return false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	if err := s.Workspaces.Restore(ctx, sess.workspace.key, dir); err != nil {
		return false, err
	}
	if err := edit(root); err != nil {
		return false, err
	}
	saved, err := s.saveWorkspace(ctx, sess.id, dir, savedWorkspace{})
	if err != nil {
		return false, err
	}
	updated, err := s.DB.Exec(ctx, `
		UPDATE sessions SET workspace_key = $3, agent_files = $4, version = version + 1, updated_at = now()
		WHERE id = $1 AND version = $2 AND active_run_id IS NULL`, sess.id, sess.version, saved.key, saved.agentFiles)
	if err != nil {
		return false, err
	}
	if updated.RowsAffected() == 0 {
		return false, s.Workspaces.Delete(ctx, saved.key)
	}
	s.deleteReplaced(ctx, sess.workspace.key, saved.key)
	return true, nil
}

func (s *Service) deleteReplaced(ctx context.Context, earlier, current string) {
	if earlier == current {
		return
	}
	if err := s.Workspaces.Delete(ctx, earlier); err != nil {
		s.Logger.Warn("could not delete a replaced workspace version", "key", earlier, "error", err)
	}
}
