package tenants

import (
	"cmp"
	"slices"
	"strings"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// Caller is who a request acts for. Under a token, Tenant.MaxAccess is lowered to what the token grants.
type Caller struct {
	Tenant Tenant
	KeyID  string
	// User, for a token or a person, is the one end user whose sessions, runs and usage it reaches.
	User string
	// OnlyRun is set for a token that can only read that run.
	OnlyRun string
	// Grant is set for a token, and for a person who is only a runner. It and Principal are pointers because each open
	// stream has several copies of a Caller on its stack.
	Grant *TokenGrant
	// Principal is nil if a program that embeds the gateway has made the Caller itself.
	Principal *Principal
}

// IsEndUser reports whether the caller is someone whom the tenant serves, who cannot see or loosen what the tenant has set for them.
func (c Caller) IsEndUser() bool { return c.User != "" && !c.isTeamMember() }

// IsOperator reports whether the caller acts over the whole gateway, and not in one tenant.
func (c Caller) IsOperator() bool {
	return c.Tenant.ID == "" && c.Principal != nil && len(c.Principal.OperatorRoles) > 0
}

func (c Caller) isTeamMember() bool {
	p := c.Principal
	return p != nil && p.Kind == KindPerson && (slices.Contains(p.TenantRoles, RoleOwner) || slices.Contains(p.TenantRoles, RoleMember))
}

func (c *Caller) limitTo(grant *TokenGrant) {
	c.Grant = grant
	if granted := cmp.Or(grant.Access, agent.AccessNone); c.Tenant.MaxAccess.Includes(granted) {
		c.Tenant.MaxAccess = granted
	}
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
	return fault.New(fault.Forbidden, "token_not_allowed", "this token does not reach repository %s", checkout.Name)
}
