package api

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path"
	"strconv"

	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/page"
	"tollgate/tenants"
	"tollgate/workspace"
)

const maxUploadBytes = 512 << 20

func (s *Server) listFiles(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	query, request, err := httpio.PagedQuery(r, "prefix")
	if err != nil {
		return err
	}
	after, err := base64.RawURLEncoding.DecodeString(request.Cursor)
	if err := request.CheckCursor(func(string) bool { return err == nil }); err != nil {
		return err
	}
	return s.Runs.ReadWorkspace(r.Context(), caller, r.PathValue("id"), func(archive *workspace.Archive) error {
		files, err := archive.List(query.Get("prefix"), string(after))
		list := page.Of(files, request, func(file workspace.FileInfo) string { return base64.RawURLEncoding.EncodeToString([]byte(file.Path)) })
		return httpio.JSON(w, http.StatusOK, list, err)
	})
}

func (s *Server) getFile(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	if r.PathValue("*") == "" {
		return s.listFiles(w, r, caller)
	}
	return s.Runs.ReadWorkspace(r.Context(), caller, r.PathValue("id"), func(archive *workspace.Archive) error {
		return archive.File(r.PathValue("*"), func(info workspace.FileInfo, content io.Reader) error {
			w.Header().Set("Content-Length", strconv.FormatInt(info.Size, 10))
			httpio.Download(w, path.Base(info.Path), "application/octet-stream", content)
			return nil
		})
	})
}

func (s *Server) getArchive(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	return s.Runs.ReadWorkspace(r.Context(), caller, r.PathValue("id"), func(archive *workspace.Archive) error {
		httpio.Download(w, r.PathValue("id")+".tar.gz", "application/gzip", archive)
		return nil
	})
}

func (s *Server) putFile(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	if _, err := httpio.Query(r); err != nil {
		return err
	}
	return s.editWorkspace(w, r, caller, r.PathValue("*"), func(root *os.Root, body io.Reader) error { return workspace.WriteFile(root, r.PathValue("*"), body) })
}

func (s *Server) deleteFile(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	if _, err := httpio.Query(r); err != nil {
		return err
	}
	return s.editWorkspace(w, r, caller, r.PathValue("*"), func(root *os.Root, _ io.Reader) error { return workspace.Remove(root, r.PathValue("*")) })
}

func (s *Server) putArchive(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	query, err := httpio.Query(r, "path", "strip_components")
	if err != nil {
		return err
	}
	strip, err := strconv.Atoi(cmp.Or(query.Get("strip_components"), "0"))
	if err != nil || strip < 0 {
		return fault.Field("strip_components", "must be a whole number, 0 or more")
	}
	return s.editWorkspace(w, r, caller, ".", func(root *os.Root, body io.Reader) error {
		return workspace.Extract(root, query.Get("path"), strip, body)
	})
}

func (s *Server) editWorkspace(w http.ResponseWriter, r *http.Request, caller tenants.Caller, path string, edit func(*os.Root, io.Reader) error) error {
	return httpio.NoContent(w, s.Runs.EditPath(r.Context(), caller, r.PathValue("id"), path, httpio.Upload(w, r, maxUploadBytes), edit))
}
