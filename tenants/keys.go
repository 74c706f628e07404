package tenants

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
)

const keyPrefix = "tg_"

var keyPattern = regexp.MustCompile(keyPrefix + `[0-9a-f]{64}`)

// HoldsKey reports whether text has something in the form of an API key.
func HoldsKey(text string) bool { return keyPattern.MatchString(text) }

// Key is an API key. Secret is set only when it is created; the database holds its hash.
type Key struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Hint      string     `json:"hint"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	RevokedAt *time.Time `json:"revoked_at"`
	Secret    string     `json:"key,omitempty" db:"-"`
}

const keyColumns = "id, name, hint, created_at, expires_at, revoked_at"

// KeyChange is the request to create or change a key.
type KeyChange struct {
	Name      Optional[string] `json:"name,omitzero"`
	ExpiresAt Optional[string] `json:"expires_at,omitzero"`
}

func (c KeyChange) parse() (name string, expiresAt *time.Time, err error) {
	c.Name.applyTo(&name, "")
	if c.ExpiresAt.Value != nil {
		moment, err := time.Parse(time.RFC3339, *c.ExpiresAt.Value)
		if err != nil || time.Until(moment) < 0 {
			return "", nil, fault.Field("expires_at", "must be a future RFC 3339 time, such as 2030-01-31T12:00:00Z")
		}
		expiresAt = &moment
	}
	return name, expiresAt, ids.CheckLabel("name", name)
}

// CreateKey issues a key for a tenant, with an id from ids.New("key").
func (s *Store) CreateKey(ctx context.Context, tenant, id string, spec KeyChange) (Key, error) {
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	return s.storeKey(ctx, tenant, id, spec, random)
}

// QuickstartKey makes sure of a tenant and of a key for it that is the same on every start.
func (s *Store) QuickstartKey(ctx context.Context, tenant string) (Key, error) {
	if _, err := s.Create(ctx, NewTenant{ID: tenant}); err != nil && !fault.Is(err, fault.Conflict) {
		return Key{}, err
	}
	return s.storeKey(ctx, tenant, ids.New("key"), KeyChange{Name: Set("quickstart")}, s.keys[0].derive("quickstart/"+tenant))
}

func (s *Store) storeKey(ctx context.Context, tenant, id string, spec KeyChange, material []byte) (Key, error) {
	name, expiresAt, err := spec.parse()
	if err != nil {
		return Key{}, err
	}
	secret := keyPrefix + hex.EncodeToString(material)
	rows, _ := s.db.Query(ctx, `
		INSERT INTO api_keys (id, tenant_id, name, hash, hint, expires_at) SELECT $1, id, $3, $4, $5, $6 FROM tenants WHERE id = $2
		ON CONFLICT (hash) DO UPDATE SET hash = excluded.hash
		RETURNING `+keyColumns, id, tenant, name, hashKey(secret), secret[len(secret)-4:], expiresAt)
	key, err := oneKey(rows, fault.Missing("tenant", tenant))
	key.Secret = secret
	return key, err
}

func oneKey(rows pgx.Rows, missing error) (Key, error) {
	key, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Key])
	if errors.Is(err, pgx.ErrNoRows) {
		return Key{}, missing
	}
	return key, err
}

// UpdateKey changes a key's name or expiry.
func (s *Store) UpdateKey(ctx context.Context, tenant, id string, change KeyChange) (Key, error) {
	name, expiresAt, err := change.parse()
	if err != nil {
		return Key{}, err
	}
	rows, _ := s.db.Query(ctx, `
		UPDATE api_keys SET name = CASE WHEN $3 THEN $4 ELSE name END, expires_at = CASE WHEN $5 THEN $6 ELSE expires_at END
		WHERE tenant_id = $1 AND id = $2 RETURNING `+keyColumns, tenant, id, change.Name.Given, name, change.ExpiresAt.Given, expiresAt)
	return oneKey(rows, fault.Missing("key", id))
}

// RevokeKey ends a key for good. Its row stays, since the ledger names it.
func (s *Store) RevokeKey(ctx context.Context, tenant, id string) error {
	rows, _ := s.db.Query(ctx, `
		UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE tenant_id = $1 AND id = $2 RETURNING `+keyColumns, tenant, id)
	_, err := oneKey(rows, fault.Missing("key", id))
	return err
}

// Keys lists a tenant's keys, newest first.
func (s *Store) Keys(ctx context.Context, tenant string, request page.Request) (page.List[Key], error) {
	_, err := s.Get(ctx, tenant)
	if err := errors.Join(err, request.CheckCursor(func(cursor string) bool { return ids.Valid("key", cursor) })); err != nil {
		return page.List[Key]{}, err
	}
	rows, _ := s.db.Query(ctx, `SELECT `+keyColumns+` FROM api_keys WHERE tenant_id = $1 AND ($2 = '' OR id < $2) ORDER BY id DESC LIMIT $3`,
		tenant, request.Cursor, request.Limit+1)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Key])
	return page.Of(keys, request, func(key Key) string { return key.ID }), err
}

func hashKey(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
