// Package workspace keeps the files of sessions between runs, as one archive for each saved version.
package workspace

import (
	"context"
	"errors"
	"os"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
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
	key := sessionID + "/" + listing.fingerprint() + ".tar.gz"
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

// Restore unpacks a saved version into an empty folder.
func (s *Store) Restore(ctx context.Context, key, dir string) error {
	if key == "" {
		return nil
	}
	reader, err := s.bucket.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fault.New(fault.Gone, "workspace_missing", "the session's saved workspace is not in this gateway's storage; replicas must share it")
	} else if err != nil {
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
