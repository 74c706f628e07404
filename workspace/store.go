// Package workspace keeps the files of sessions between runs. A save stores only what has changed; manifest.go has the format.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // Registers s3://.
	"gocloud.dev/gcerrors"

	"tollgate/internal/fault"
)

// Store holds versions of workspaces under keys that Save returns. The empty key is the empty workspace.
type Store struct {
	bucket  *blob.Bucket
	folders *folders
}

// OpenFolder returns a store in a local folder.
func OpenFolder(dir string) (*Store, error) {
	bucket, err := fileblob.OpenBucket(dir, &fileblob.Options{CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	return &Store{bucket, new(folders)}, err
}

// OpenURL returns a store in an s3:// bucket or a file:// folder, having checked that it can be reached.
func OpenURL(ctx context.Context, bucketURL string) (*Store, error) {
	if dir, ok := strings.CutPrefix(bucketURL, "file://"); ok {
		return OpenFolder(dir)
	}
	bucket, err := blob.OpenBucket(ctx, withoutResponseChecksums(bucketURL))
	if err != nil {
		return nil, err
	}
	if _, _, err := bucket.ListPage(ctx, blob.FirstPageToken, 1, nil); err != nil {
		return nil, errors.Join(err, bucket.Close())
	}
	return &Store{bucket, new(folders)}, nil
}

// withoutResponseChecksums keeps the AWS SDK from comparing a range with the checksum of its whole object, which some servers send,
// and from logging plain text when a server sends none. Content is checked against its own hash.
func withoutResponseChecksums(bucketURL string) string {
	parsed, err := url.Parse(bucketURL)
	if err != nil || parsed.Scheme != "s3" || parsed.Query().Has("response_checksum_validation") {
		return bucketURL
	}
	parsed.RawQuery = strings.TrimPrefix(parsed.RawQuery+"&response_checksum_validation=when_required", "&")
	return parsed.String()
}

// Close releases the bucket.
func (s *Store) Close() error { return s.bucket.Close() }

func (s *Store) put(ctx context.Context, key string, data []byte) error {
	return explainStorage(ctx, s.bucket.Upload(ctx, key, bytes.NewReader(data), &blob.WriterOptions{ContentType: "application/octet-stream"}))
}

// get reads to the end if length is negative.
func (s *Store) get(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	reader, err := s.bucket.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, explainStorage(ctx, err)
	}
	defer func() { _ = reader.Close() }()
	data := bytes.NewBuffer(make([]byte, 0, max(length, 0)+bytes.MinRead))
	_, err = data.ReadFrom(reader)
	return data.Bytes(), explainStorage(ctx, err)
}

// explainStorage gives a failure of the bucket a name of its own, and logs the cause, which is not for tenants.
func explainStorage(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fault.New(fault.Gone, "workspace_missing", "the session's saved workspace is not in this gateway's storage; replicas must share GATEWAY_WORKSPACE_URL")
	}
	slog.Error("the workspace storage failed", "error", err)
	if fault.IsDiskFull(err) {
		return fault.New(fault.Unavailable, "workspace_storage_full", "the gateway's storage for workspaces is full")
	}
	return fault.New(fault.Unavailable, "workspace_storage_unavailable", "the gateway's storage for workspaces failed; its log has the cause").After(2 * time.Second)
}

// Delete makes a saved version, if it exists, impossible to open. Its content stays until Collect or DeleteAll, since others may share it.
func (s *Store) Delete(ctx context.Context, key string) error {
	if key == "" {
		return nil
	}
	s.folders.forget(key)
	if err := s.bucket.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return explainStorage(ctx, err)
	}
	return nil
}

// Collect deletes all that a session stored up to its version current, and that neither this nor the versions in kept need.
// A save that is under way has a later generation, or else started from a version that is no longer the session's.
func (s *Store) Collect(ctx context.Context, current string, kept ...string) error {
	prefix, _, generation := parseKey(current)
	needed := map[string]bool{}
	for _, key := range append([]string{current}, kept...) {
		v, err := s.readManifest(ctx, key)
		if key == current && fault.Is(err, fault.Gone) || prefix == "" {
			// A later version has been collected already, or there is nothing before this one.
			return nil
		} else if err != nil && !fault.Is(err, fault.Gone) {
			return err
		}
		needed[key] = true
		for pack := range v.Packs {
			needed[prefix+pack] = true
		}
	}
	return s.deleteWhere(ctx, prefix, func(key string) bool {
		_, _, written := parseKey(key)
		return written <= generation && !needed[key]
	})
}

// Abandon deletes what the save of a version added. It is for a version that is known never to have been the session's.
func (s *Store) Abandon(ctx context.Context, key string) error {
	prefix, save, _ := parseKey(key)
	if save == "" {
		return nil
	}
	return s.deleteWhere(ctx, prefix+save, func(string) bool { return true })
}

// DeleteAll removes every version of a session's workspace, those that a crash left behind included.
func (s *Store) DeleteAll(ctx context.Context, sessionID string) error {
	return s.deleteWhere(ctx, prefixOf(sessionID), func(string) bool { return true })
}

// Forget drops the names of a session's files from memory.
func (s *Store) Forget(sessionID string) { s.folders.forget(prefixOf(sessionID)) }

func (s *Store) deleteWhere(ctx context.Context, prefix string, unwanted func(key string) bool) error {
	for objects := s.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explainStorage(ctx, err)
		} else if !unwanted(object.Key) {
			continue
		} else if err := s.Delete(ctx, object.Key); err != nil {
			return err
		}
	}
}
