// Package workspace keeps the files of sessions between runs, as one archive for each saved version.
package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // Registers s3://.
	"gocloud.dev/gcerrors"

	"tollgate/internal/fault"
)

// Store holds archives under keys that Save returns. The empty key is the empty workspace.
type Store struct {
	bucket *blob.Bucket
}

// OpenFolder returns a store in a local folder.
func OpenFolder(dir string) (*Store, error) {
	bucket, err := fileblob.OpenBucket(dir, &fileblob.Options{CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	return &Store{bucket: bucket}, err
}

// OpenURL returns a store in an s3:// bucket or a file:// folder, having checked that it can be reached.
func OpenURL(ctx context.Context, url string) (*Store, error) {
	if dir, ok := strings.CutPrefix(url, "file://"); ok {
		return OpenFolder(dir)
	}
	bucket, err := blob.OpenBucket(ctx, url)
	if err != nil {
		return nil, err
	}
	if _, _, err := bucket.ListPage(ctx, blob.FirstPageToken, 1, nil); err != nil {
		return nil, errors.Join(err, bucket.Close())
	}
	return &Store{bucket: bucket}, nil
}

// Close releases the bucket.
func (s *Store) Close() error { return s.bucket.Close() }

// Save archives dir and returns its key, which is previous if nothing has changed since that was saved.
func (s *Store) Save(ctx context.Context, sessionID, dir, previous string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	listing, err := list(root)
	if err != nil || len(listing) == 0 {
		return "", err
	}
	key := folderOf(sessionID) + sessionID + "-" + listing.fingerprint() + ".tar.gz"
	if key == previous {
		return key, nil
	}
	// Cancelling the context is how a blob writer is told to keep nothing.
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	writer, err := s.bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/gzip"})
	if err != nil {
		return "", err
	}
	if err = pack(root, listing, writer); err != nil {
		abort()
	}
	return key, errors.Join(err, writer.Close())
}

// Open returns a saved version, which the caller closes.
func (s *Store) Open(ctx context.Context, key string) (*Archive, error) {
	if key == "" {
		return emptyArchive(), nil
	}
	reader, err := s.bucket.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fault.New(fault.Gone, "workspace_missing", "the session's saved workspace is not in this gateway's storage; replicas must share GATEWAY_WORKSPACE_URL")
	}
	return &Archive{reader}, err
}

// Restore unpacks a saved version into an empty folder.
func (s *Store) Restore(ctx context.Context, key, dir string) error {
	reader, err := s.Open(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return unpack(root, reader)
}

// Delete removes a saved version, if it exists.
func (s *Store) Delete(ctx context.Context, key string) error {
	if key == "" {
		return nil
	}
	if err := s.bucket.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}

// DeleteAll removes every version of a session's workspace, those that a crash left behind included.
func (s *Store) DeleteAll(ctx context.Context, sessionID string) error {
	for versions := s.bucket.List(&blob.ListOptions{Prefix: folderOf(sessionID) + sessionID + "-"}); ; {
		version, err := versions.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.Delete(ctx, version.Key); err != nil {
			return err
		}
	}
}

// folderOf spreads sessions by the random end of their ids. A folder for each would stay behind when it is deleted.
func folderOf(sessionID string) string { return sessionID[len(sessionID)-3:] + "/" }
