package tenants

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
)

const (
	keyPrefix = "tg_"
	// maxOwnersKeys bounds the working keys that a tenant's owners have issued.
	maxOwnersKeys = 1000
)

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
	Role      Role       `json:"role"`
	// SetBy is operator or owner: who issued it or, if an operator has changed it since, the operator.
	SetBy string `json:"set_by"`
	// IssuedBy is the name of the key or person that issued it, so that their keys can be found when they leave.
	IssuedBy string `json:"issued_by"`
}

const keyColumns = "id, name, hint, created_at, expires_at, revoked_at, role, set_by, issued_by"

// KeyChange is the request to create or change a key.
type KeyChange struct {
	Name      Optional[string] `json:"name,omitzero"`
	ExpiresAt Optional[string] `json:"expires_at,omitzero"`
	Role      Optional[Role]   `json:"role,omitzero"`
}

// Keyring is the keys of one tenant, or the operator's own, as someone may manage them.
type Keyring struct {
	store *Store
	// tenant is nil for the operator's keys.
	tenant *string
	// owner is set if it is one of the tenant's owners who manages them.
	owner *Principal
}

// AdminKeys returns the operator's named keys.
func (s *Store) AdminKeys() Keyring { return Keyring{store: s} }

// TenantKeys returns a tenant's keys, for the operator.
func (s *Store) TenantKeys(tenant string) Keyring { return Keyring{store: s, tenant: &tenant} }

// ForOwner returns the keyring for one of the tenant's owners, who cannot loosen what the operator has set.
func (k Keyring) ForOwner(owner *Principal) Keyring {
	k.owner = owner
	return k
}

func (k Keyring) setBy() string {
	if k.owner != nil {
		return "owner"
	}
	return "operator"
}

// change applies a request to a key, and refuses what the result must not be.
func (k Keyring) change(key *Key, c KeyChange) error {
	c.Name.applyTo(&key.Name, "")
	c.Role.applyTo(&key.Role, RoleMember)
	key.Role = Role(strings.ToLower(string(key.Role)))
	if c.ExpiresAt.Value != nil {
		moment, err := time.Parse(time.RFC3339, *c.ExpiresAt.Value)
		if err != nil || time.Until(moment) < 0 {
			return fault.Field("expires_at", "must be a future RFC 3339 time, such as 2030-01-31T12:00:00Z")
		}
		key.ExpiresAt = &moment
	} else if c.ExpiresAt.Given {
		key.ExpiresAt = nil
	}
	if k.tenant == nil && strings.TrimSpace(key.Name) == "" {
		return fault.Field("name", "is required: the audit log shows it")
	} else if HoldsKey(key.Name) {
		return fault.Field("name", "holds an API key")
	}
	if err := cmp.Or(ids.CheckLabel("name", key.Name), key.Role.check(k.tenant != nil)); err != nil || k.owner == nil {
		return err
	}
	if key.Role == RoleOwner {
		return fault.New(fault.Forbidden, "role_not_allowed", "only the operator can make owners")
	}
	// Or an owner whose key the operator has set to expire could issue its successor.
	if limit := k.owner.ExpiresAt; k.owner.Kind == KindTenantKey && limit != nil {
		if key.ExpiresAt = cmp.Or(key.ExpiresAt, limit); key.ExpiresAt.After(*limit) {
			return fault.New(fault.Forbidden, "set_by_operator", "a key cannot outlast the owner's key that issues it, which expires at %s", limit.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Create issues a key, with an id from ids.New("key").
func (k Keyring) Create(ctx context.Context, id string, spec KeyChange) (Key, error) {
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	return k.insert(ctx, id, spec, random)
}

func (k Keyring) insert(ctx context.Context, id string, spec KeyChange, material []byte) (Key, error) {
	key := Key{Role: RoleMember}
	if err := cmp.Or(k.change(&key, spec), k.checkTenant(ctx), k.checkRoom(ctx)); err != nil {
		return Key{}, err
	}
	secret := keyPrefix + hex.EncodeToString(material)
	rows, _ := k.store.db.Query(ctx, `
		INSERT INTO api_keys (id, tenant_id, name, hash, hint, expires_at, role, set_by, issued_by) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (hash) DO UPDATE SET hash = excluded.hash
		RETURNING `+keyColumns, id, k.tenant, key.Name, hashKey(secret), secret[len(secret)-4:], key.ExpiresAt, key.Role, k.setBy(), originOf(ctx).Principal.Name)
	key, err := oneKey(rows, id)
	key.Secret = secret
	return key, err
}

func (k Keyring) checkTenant(ctx context.Context) (err error) {
	if k.tenant != nil {
		_, err = k.store.Get(ctx, *k.tenant)
	}
	return err
}

func (k Keyring) checkRoom(ctx context.Context) error {
	if k.owner == nil {
		return nil
	}
	var working int
	err := k.store.db.QueryRow(ctx, `
		SELECT count(*) FROM api_keys WHERE tenant_id = $1 AND set_by = 'owner' AND revoked_at IS NULL AND (expires_at <= now()) IS NOT TRUE`, k.tenant).Scan(&working)
	if working >= maxOwnersKeys {
		return fault.New(fault.Conflict, "too_many_keys", "a tenant's owners may have issued %d working keys; revoke one", maxOwnersKeys)
	}
	return err
}

// onRing is a condition on api_keys, with Keyring.tenant as $1.
const onRing = `(tenant_id = $1 OR $1::text IS NULL AND tenant_id IS NULL)`

func oneKey(rows pgx.Rows, id string) (Key, error) {
	key, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Key])
	if errors.Is(err, pgx.ErrNoRows) {
		return Key{}, fault.Missing("key", id)
	}
	return key, err
}

// Update changes a key's name, role or expiry.
func (k Keyring) Update(ctx context.Context, id string, change KeyChange) (key Key, err error) {
	err = pgx.BeginFunc(ctx, k.store.db, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `SELECT `+keyColumns+` FROM api_keys WHERE `+onRing+` AND id = $2 FOR NO KEY UPDATE`, k.tenant, id)
		if key, err = oneKey(rows, id); err != nil {
			return err
		} else if k.owner != nil && key.SetBy != k.setBy() {
			return fault.New(fault.Forbidden, "set_by_operator", "the operator has set key %s, so an owner can only revoke it", id)
		} else if err := k.change(&key, change); err != nil {
			return err
		}
		rows, _ = tx.Query(ctx, `UPDATE api_keys SET name = $2, expires_at = $3, role = $4, set_by = $5 WHERE id = $1 RETURNING `+keyColumns,
			id, key.Name, key.ExpiresAt, key.Role, k.setBy())
		key, err = oneKey(rows, id)
		return err
	})
	return key, err
}

// Revoke ends a key for good. Its row stays, since the ledger names it.
func (k Keyring) Revoke(ctx context.Context, id string) error {
	rows, _ := k.store.db.Query(ctx, `
		UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE `+onRing+` AND id = $2 RETURNING `+keyColumns, k.tenant, id)
	_, err := oneKey(rows, id)
	return err
}

// List returns the keys, newest first.
func (k Keyring) List(ctx context.Context, request page.Request) (page.List[Key], error) {
	if err := errors.Join(k.checkTenant(ctx), request.CheckIDCursor("key")); err != nil {
		return page.List[Key]{}, err
	}
	rows, _ := k.store.db.Query(ctx, `SELECT `+keyColumns+` FROM api_keys WHERE `+onRing+` AND ($2 = '' OR id < $2) ORDER BY id DESC LIMIT $3`,
		k.tenant, request.Cursor, request.Limit+1)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Key])
	return page.Of(keys, request, func(key Key) string { return key.ID }), err
}

// CheckKey refuses an id, unless it is empty, that is not one of the tenant's keys.
func (s *Store) CheckKey(ctx context.Context, tenant, id string) error {
	var has bool
	err := s.db.QueryRow(ctx, `SELECT $2 = '' OR EXISTS (SELECT FROM api_keys WHERE tenant_id = $1 AND id = $2)`, tenant, id).Scan(&has)
	if err == nil && !has {
		return fault.Field("key", "is %q, which is not the id of one of the tenant's keys", id)
	}
	return err
}

// QuickstartKey makes sure of a tenant and of a key for it that is the same on every start.
func (s *Store) QuickstartKey(ctx context.Context, tenant string) (Key, error) {
	if _, err := s.Create(ctx, NewTenant{ID: tenant}); err != nil && !fault.Is(err, fault.Conflict) {
		return Key{}, err
	}
	return s.TenantKeys(tenant).insert(ctx, ids.New("key"), KeyChange{Name: Set("quickstart")}, s.keys[0].derive("quickstart/"+tenant))
}

// CreateKey is Create on the tenant's keys.
func (s *Store) CreateKey(ctx context.Context, tenant, id string, spec KeyChange) (Key, error) {
	return s.TenantKeys(tenant).Create(ctx, id, spec)
}

// UpdateKey is Update on the tenant's keys.
func (s *Store) UpdateKey(ctx context.Context, tenant, id string, change KeyChange) (Key, error) {
	return s.TenantKeys(tenant).Update(ctx, id, change)
}

// RevokeKey is Revoke on the tenant's keys.
func (s *Store) RevokeKey(ctx context.Context, tenant, id string) error {
	return s.TenantKeys(tenant).Revoke(ctx, id)
}

// Keys is List on the tenant's keys.
func (s *Store) Keys(ctx context.Context, tenant string, request page.Request) (page.List[Key], error) {
	return s.TenantKeys(tenant).List(ctx, request)
}

func hashKey(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
