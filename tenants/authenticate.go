package tenants

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
)

var errUnknownKey = fault.New(fault.Unauthorized, "invalid_key", "the API key is not known")

// Authenticate resolves a tenant's API key or a token. It reads Postgres every time, so that a change holds on all replicas at once.
func (s *Store) Authenticate(ctx context.Context, credential string) (Caller, error) {
	if IsToken(credential) {
		return s.authenticateToken(ctx, credential)
	}
	return s.queryCaller(ctx, selectCaller+"k.hash = $1", hashKey(credential))
}

// AuthenticateAny is Authenticate that also takes a named admin key, whose Caller has no tenant.
func (s *Store) AuthenticateAny(ctx context.Context, credential string) (Caller, error) {
	caller, err := s.Authenticate(ctx, credential)
	if !errors.Is(err, errUnknownKey) {
		return caller, err
	}
	var key storedKey
	err = key.check(s.db.QueryRow(ctx, `SELECT `+storedKeyColumns+` FROM api_keys k WHERE hash = $1 AND tenant_id IS NULL`, hashKey(credential)).Scan(key.columns()...))
	key.Kind, key.OperatorRoles = KindAdminKey, []Role{key.role}
	return Caller{Principal: &key.Principal}, err
}

// Reauthenticate returns the caller of work that was accepted earlier, with today's settings.
// It refuses a key that has been revoked or has expired since, a role binding that has gone, and a tenant that has been suspended.
func (s *Store) Reauthenticate(ctx context.Context, tenant, keyID string) (Caller, error) {
	caller, err := s.callerWithID(ctx, keyID)
	if errors.Is(err, errUnknownKey) {
		// A program that embeds the gateway may act for a tenant with no key.
		caller.KeyID = keyID
		caller.Tenant, err = s.Get(ctx, tenant)
	} else if err == nil && caller.Tenant.ID != tenant {
		return Caller{}, errBindingGone
	}
	return caller, err
}

// callerWithID takes a Caller's KeyID.
func (s *Store) callerWithID(ctx context.Context, keyID string) (Caller, error) {
	if name, is := strings.CutPrefix(keyID, bindingPrefix); is {
		return s.callerOfBinding(ctx, name)
	}
	return s.queryCaller(ctx, selectCaller+"k.id = $1", keyID)
}

// storedKey is a row of api_keys, as authentication reads it.
type storedKey struct {
	Principal
	role             Role
	revoked, expired bool
}

const storedKeyColumns = `k.id, coalesce(nullif(k.name, ''), k.id), k.expires_at, k.role, k.revoked_at IS NOT NULL, coalesce(k.expires_at <= now(), false)`

func (k *storedKey) columns() []any {
	return []any{&k.ID, &k.Name, &k.ExpiresAt, &k.role, &k.revoked, &k.expired}
}

// check takes the error of reading the row.
func (k *storedKey) check(err error) error {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errUnknownKey
	case err != nil:
		return err
	case k.revoked:
		return fault.New(fault.Unauthorized, "key_revoked", "the API key has been revoked")
	case k.expired:
		return fault.New(fault.Unauthorized, "key_expired", "the API key has expired")
	}
	return nil
}

// selectCaller lacks only its condition. Every request runs it, so the text is put together at compile time.
const selectCaller = `SELECT ` + tenantColumns + `, ` + storedKeyColumns + ` FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE `

func (s *Store) queryCaller(ctx context.Context, query string, value any) (Caller, error) {
	var tenant Tenant
	var key storedKey
	err := s.db.QueryRow(ctx, query, value).Scan(slices.Concat(tenant.columns(), key.columns())...)
	if err := cmp.Or(key.check(err), tenant.CheckActive()); err != nil {
		return Caller{}, err
	}
	key.Kind, key.TenantRoles, key.Tenants = KindTenantKey, []Role{key.role}, []string{tenant.ID}
	return Caller{Tenant: tenant, KeyID: key.ID, Principal: &key.Principal}, nil
}

// CheckActive refuses a tenant that is suspended.
func (t Tenant) CheckActive() error {
	if t.Suspended {
		return fault.New(fault.Forbidden, "tenant_suspended", "tenant %q is suspended", t.ID)
	}
	return nil
}
