package cli

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"tollgate/internal/client"
)

// KeysCommand is `gateway keys`.
type KeysCommand struct {
	Remote
	List   keysList   `cmd:"" default:"withargs" help:"List a tenant's keys (the default)."`
	Create keysCreate `cmd:"" help:"Issue a key, and print it this once."`
	Expire keysExpire `cmd:"" help:"Set when a key stops working."`
	Revoke keysRevoke `cmd:"" help:"Stop a key now, for good."`
}

var keyColumns = append(fields("id", "name", "hint"),
	timeField("CREATED", "created_at"), timeField("EXPIRES", "expires_at"), timeField("REVOKED", "revoked_at"))

type keysList struct{ tenantArgument }

func (c *keysList) Run(ctx context.Context, r *Remote) error {
	return r.adminList(ctx, keyColumns, tenantPath(c.Tenant, "keys"), nil)
}

type keysCreate struct {
	tenantArgument
	Name    string `help:"What the key is for."`
	Expires string `default:"never" help:"A span such as 90d or 12h, a UTC date, an RFC 3339 time, or never."`
}

// Run prints the key alone on standard output, so that a script can capture it.
func (c *keysCreate) Run(ctx context.Context, r *Remote) error {
	expiry, err := parseExpiry(c.Expires, time.Now())
	if err != nil {
		return err
	}
	created, err := r.AdminDo(ctx, client.Request{
		Method: http.MethodPost, Path: tenantPath(c.Tenant, "keys"), Body: record{"name": c.Name, "expires_at": expiry},
	})
	if err != nil {
		return err
	}
	if r.JSON {
		return WriteJSON(r.term.Out, created)
	}
	key, err := parseRecord(created)
	if err != nil {
		return err
	}
	note(r.term.Err, "Created key %s. It cannot be shown again.", key.text("id"))
	_, err = fmt.Fprintln(r.term.Out, OneLine(key.text("key")))
	return err
}

type keyArguments struct {
	tenantArgument
	ID string `arg:"" name:"key-id" help:"The key's id, as listed."`
}

type keysExpire struct {
	keyArguments
	When string `arg:"" help:"A span such as 90d or 12h, a UTC date, an RFC 3339 time, or never."`
}

func (c *keysExpire) Run(ctx context.Context, r *Remote) error {
	expiry, err := parseExpiry(c.When, time.Now())
	if err != nil {
		return err
	}
	return r.adminShow(ctx, keyColumns, client.Request{
		Method: http.MethodPatch, Path: tenantPath(c.Tenant, "keys", c.ID), Body: record{"expires_at": expiry},
	})
}

type keysRevoke struct{ keyArguments }

func (c *keysRevoke) Run(ctx context.Context, r *Remote) error {
	if _, err := r.AdminDo(ctx, client.Request{Method: http.MethodDelete, Path: tenantPath(c.Tenant, "keys", c.ID)}); err != nil {
		return err
	}
	note(r.term.Err, "Revoked key %s.", c.ID)
	return nil
}
