package workspace

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"sync"

	"tollgate/internal/fault"
)

const readAhead = 2 << 20

// version is a saved version in memory. A tar.gz has only its key.
type version struct {
	key string
	manifest
	entries []entry
	// stamps are those that the entries had in one folder, or nil.
	stamps []stamp
}

func isArchive(key string) bool { return strings.HasSuffix(key, ".tar.gz") }

func blobsOf(entries []entry, pages []page) iter.Seq[*blobRef] {
	return func(yield func(*blobRef) bool) {
		for i := range entries {
			for j := range entries[i].Chunks {
				if !yield(&entries[i].Chunks[j]) {
					return
				}
			}
		}
		for i := range pages {
			if !yield(&pages[i].Blob) {
				return
			}
		}
	}
}

func (s *Store) packsOf(ctx context.Context, v *version, readAhead int64) *packReader {
	prefix, _, _ := parseKey(v.key)
	return &packReader{ctx: ctx, store: s, prefix: prefix, sizes: v.Packs, readAhead: readAhead}
}

// readManifest returns a version without its entries.
func (s *Store) readManifest(ctx context.Context, key string) (*version, error) {
	v := &version{key: key}
	if key == "" || isArchive(key) {
		return v, nil
	}
	data, err := s.get(ctx, key, 0, -1)
	if err == nil && json.Unmarshal(data, &v.manifest) != nil {
		return nil, errDamaged
	}
	return v, err
}

func (r *packReader) entries(pages []page) (all []entry, err error) {
	for _, p := range pages {
		var entries []entry
		if data, err := r.read(p.Blob); err != nil {
			return nil, err
		} else if json.Unmarshal(data, &entries) != nil {
			return nil, errDamaged
		}
		all = append(all, entries...)
	}
	return all, nil
}

func (s *Store) readVersion(ctx context.Context, key string) (*version, error) {
	if known := s.folders.find("", key); known != nil {
		return &version{key: key, manifest: known.manifest, entries: known.entries}, nil
	}
	v, err := s.readManifest(ctx, key)
	if err == nil {
		v.entries, err = s.packsOf(ctx, v, readAhead).entries(v.Pages)
	}
	return v, err
}

// versionIn returns the version that a save of dir starts from. If that has been lost, the save stores everything again.
func (s *Store) versionIn(ctx context.Context, dir, key string) (*version, error) {
	if known := s.folders.find(dir, key); known != nil {
		return known, nil
	}
	v, err := s.readVersion(ctx, key)
	if fault.Is(err, fault.Gone) {
		return &version{key: key}, nil
	}
	return v, err
}

// maxRemembered bounds the entries that are kept in memory, at about 250 bytes each.
const maxRemembered = 400_000

// folders remembers what each folder last held, so that a save reads only the files that have changed since.
type folders struct {
	mu     sync.Mutex
	recent []rememberedFolder
}

type rememberedFolder struct {
	dir string
	*version
}

// find returns the version if dir, or with no dir any folder, last held it.
func (f *folders) find(dir, key string) *version {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, known := range f.recent {
		if known.key == key && (dir == "" || known.dir == dir) {
			return known.version
		}
	}
	return nil
}

// remember replaces what is known of the version's session.
func (f *folders) remember(dir string, v *version) {
	prefix, _, _ := parseKey(v.key)
	if prefix == "" {
		return
	}
	f.forget(prefix)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = slices.Insert(f.recent, 0, rememberedFolder{dir, v})
	const overhead = 200
	total := 0
	f.recent = slices.DeleteFunc(f.recent, func(known rememberedFolder) bool {
		total += len(known.entries) + overhead
		return total > maxRemembered
	})
}

func (f *folders) forget(keyPrefix string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = slices.DeleteFunc(f.recent, func(known rememberedFolder) bool { return strings.HasPrefix(known.key, keyPrefix) })
}
