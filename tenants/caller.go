package tenants

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// Caller is who a request acts for. Under a token, Tenant.MaxAccess is lowered to what the token grants.
type Caller struct {
	Tenant Tenant
	KeyID  string
	// User, under a token, is the one end user whose sessions, runs and usage it reaches.
	User string
	// OnlyRun is set for a token that can only read that run.
	OnlyRun string
	// Grant is nil under an API key. It is a pointer because each open stream has several copies of a Caller on its stack.
	Grant     *TokenGrant
	expiresAt time.Time
}

// Pins returns those of the caller's token, if it has one.
func (c Caller) Pins() Pins { return cmp.Or(c.Grant, &TokenGrant{}).Pins }

// ActingFor returns the end user of a request that names user, which may be empty. A token cannot name another.
func (c Caller) ActingFor(user string) (string, error) {
	if c.User != "" && user != "" && user != c.User {
		return "", fault.New(fault.Forbidden, "token_not_allowed", "this token is for user %q, not %q", c.User, user)
	}
	return cmp.Or(c.User, user), nil
}

// CheckAccess refuses a level that does not exist or is not the caller's to have. Empty is undecided.
func (c Caller) CheckAccess(access agent.Access) error {
	if access != "" && !access.Valid() {
		return fault.Field("access", "must be none, read, write or full")
	}
	if !c.Tenant.MaxAccess.Includes(access) {
		return fault.New(fault.Forbidden, "access_not_allowed", "access %q is above this caller's maximum, %q", access, c.Tenant.MaxAccess)
	}
	return nil
}

// Repositories returns the only ones whose sessions and runs the caller reaches, or nil if there is no such limit.
func (c Caller) Repositories() []string {
	if c.Grant == nil || c.OnlyRun != "" {
		return nil
	}
	names := []string{}
	for _, name := range *cmp.Or(c.Grant.Repositories, new([]string)) {
		names = append(names, strings.ToLower(name))
	}
	return names
}

// CheckRepository refuses a token that was not minted for a session's repository, if there is one.
func (c Caller) CheckRepository(checkout *agent.Checkout) error {
	if only := c.Repositories(); checkout == nil || only == nil || slices.Contains(only, checkout.Name) {
		return nil
	}
	return fault.New(fault.Forbidden, "token_not_allowed", "this token was not minted for repository %s", checkout.Name)
}

// Authenticate resolves an API key or a token. It reads Postgres every time, so that a change holds on all replicas at once.
func (s *Store) Authenticate(ctx context.Context, credential string) (Caller, error) {
	if IsToken(credential) {
		return s.authenticateToken(ctx, credential)
	}
	return s.callerWhere(ctx, "k.hash = $1", hashKey(credential))
}

// Reauthenticate returns the caller of work that was accepted earlier, with today's settings.
// It refuses a key that has been revoked or has expired since, and a tenant that has been suspended.
func (s *Store) Reauthenticate(ctx context.Context, tenant, keyID string) (Caller, error) {
	caller, err := s.callerWhere(ctx, "k.id = $1", keyID)
	if refusal, _ := errors.AsType[*fault.Error](err); refusal != nil && refusal.Code == "invalid_key" {
		// A program that embeds the gateway may act for a tenant with no key.
		caller.KeyID = keyID
		caller.Tenant, err = s.Get(ctx, tenant)
	}
	return caller, err
}

func (s *Store) callerWhere(ctx context.Context, condition string, value any) (Caller, error) {
	var caller Caller
	var revoked, expired bool
	err := s.db.QueryRow(ctx, `
		SELECT `+tenantColumns+`, k.id, k.revoked_at IS NOT NULL, coalesce(k.expires_at <= now(), false)
		FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE `+condition, value).
		Scan(append(caller.Tenant.columns(), &caller.KeyID, &revoked, &expired)...)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Caller{}, fault.New(fault.Unauthorized, "invalid_key", "the API key is not known")
	case err != nil:
		return Caller{}, err
	case revoked:
		return Caller{}, fault.New(fault.Unauthorized, "key_revoked", "the API key has been revoked")
	case expired:
		return Caller{}, fault.New(fault.Unauthorized, "key_expired", "the API key has expired")
	case caller.Tenant.Suspended:
		return Caller{}, fault.New(fault.Forbidden, "tenant_suspended", "tenant %q is suspended", caller.Tenant.ID)
	}
	return caller, nil
}
