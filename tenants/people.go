package tenants

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// bindingPrefix and a binding's name stand where a key's id would, in a person's runs, tokens and ledger entries.
const bindingPrefix = "binding:"

var errBindingGone = fault.New(fault.Unauthorized, "binding_removed", "the role binding that allowed this has been removed")

// Person is someone for whom the company's sign-in provider has vouched.
type Person struct {
	// User is the end user that their runs are metered as, and Name what people call them.
	User, Name string
	Groups     []string
	ExpiresAt  time.Time
}

// CallerOf returns what the role bindings let a person do. The Caller is in the given tenant or, if none is given, in their only one.
// It has no tenant if they have no role in the given one, or have several to choose from.
func (s *Store) CallerOf(ctx context.Context, person Person, tenant string) (Caller, error) {
	bindings, err := s.bindingsWhere(ctx, `user_id = $1 OR group_name = ANY ($2)`, person.User, append([]string{everyone}, person.Groups...))
	if err != nil {
		return Caller{}, err
	} else if len(bindings) == 0 {
		return Caller{}, fault.New(fault.Forbidden, "no_role", "%s has signed in as user %q with %d groups, but no role binding names that user or any of those groups",
			person.Name, person.User, len(person.Groups))
	}
	principal := &Principal{Kind: KindPerson, ID: person.User, Name: person.Name, ExpiresAt: &person.ExpiresAt}
	for _, b := range bindings {
		if b.Tenant == "" {
			principal.OperatorRoles = appendOnce(principal.OperatorRoles, b.Role)
		} else {
			principal.Tenants = appendOnce(principal.Tenants, b.Tenant)
		}
	}
	if slices.Sort(principal.Tenants); tenant == "" && len(principal.Tenants) == 1 {
		tenant = principal.Tenants[0]
	}
	caller := Caller{Principal: principal, User: person.User}
	if !slices.Contains(principal.Tenants, tenant) {
		return caller, nil
	}
	caller.Tenant, err = s.Get(ctx, tenant)
	caller.take(slices.DeleteFunc(bindings, func(b Binding) bool { return b.Tenant != tenant }))
	return caller, err
}

// take gives a caller all that any of its bindings in its tenant allows. The ledger names the widest.
func (c *Caller) take(bindings []Binding) {
	slices.SortStableFunc(bindings, func(a, b Binding) int { return slices.Index(tenantRoles, a.Role) - slices.Index(tenantRoles, b.Role) })
	c.KeyID = bindingPrefix + bindings[0].Name
	grant := TokenGrant{User: c.User, Access: agent.AccessNone, Repositories: new([]string)}
	for _, b := range bindings {
		c.Principal.TenantRoles = appendOnce(c.Principal.TenantRoles, b.Role)
		*grant.Repositories = append(*grant.Repositories, b.Repositories...)
		if !grant.Access.Includes(b.Access) {
			grant.Access = b.Access
		}
	}
	if !c.isTeamMember() {
		c.limitTo(&grant)
	}
}

// callerOfBinding is for what a person left behind: a queued run, or a token that reads a run.
func (s *Store) callerOfBinding(ctx context.Context, name string) (Caller, error) {
	bindings, err := s.bindingsWhere(ctx, `name = $1 AND tenant_id IS NOT NULL AND role <> 'billing'`, name)
	if err != nil || len(bindings) == 0 {
		return Caller{}, cmp.Or[error](err, errBindingGone)
	}
	b := bindings[0]
	tenant, err := s.Get(ctx, b.Tenant)
	principal := &Principal{ID: bindingPrefix + name, Name: name, TenantRoles: []Role{b.Role}, Tenants: []string{b.Tenant}}
	return Caller{Tenant: tenant, KeyID: principal.ID, Principal: principal}, cmp.Or(err, tenant.CheckActive())
}

func appendOnce[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
