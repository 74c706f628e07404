package cli

import (
	"context"
	"encoding/json"
	"net/http"

	"tollgate/internal/client"
)

// BudgetsCommand is `gateway budgets`.
type BudgetsCommand struct {
	Remote
	List   budgetsList   `cmd:"" default:"withargs" help:"List budgets in their current windows (the default)."`
	Set    budgetsSet    `cmd:"" help:"Create or replace a budget."`
	Delete budgetsDelete `cmd:"" help:"Delete a budget. The ledger is unchanged."`
}

var budgetColumns = append(fields("name", "unit", "period", "scope", "strict", "limit", "spent", "held", "remaining"),
	timeField("RESETS", "resets_at"),
	column{"ENFORCED", func(r record) string {
		if r["enforced"] == false {
			return "NOT ENFORCED: " + r.text("warning")
		}
		return r.text("enforced")
	}})

type budgetsList struct {
	audience
	User string `help:"The end user whose spend the per-user budgets show."`
}

func (c *budgetsList) Run(ctx context.Context, r *Remote) error {
	api, admin, err := c.connect(r)
	if err != nil {
		return err
	}
	if !admin {
		budgets, err := c.fetch(ctx, api, "/v1/budgets")
		if err != nil {
			return err
		}
		return r.printList(budgetColumns, listOf(budgets...))
	}
	ids := []string{c.Tenant}
	if c.Tenant == "" {
		if ids, err = tenantIDs(ctx, api); err != nil {
			return err
		}
	}
	var all []json.RawMessage
	for _, id := range ids {
		budgets, err := c.fetch(ctx, api, tenantPath(id, "budgets"))
		if err != nil {
			return err
		}
		for _, budget := range budgets {
			if budget, err = withMember(budget, "tenant", id); err != nil {
				return err
			}
			all = append(all, budget)
		}
	}
	return r.printList(append(fields("tenant"), budgetColumns...), listOf(all...))
}

// fetch reads a list of budgets, which has one page and takes no limit.
func (c *budgetsList) fetch(ctx context.Context, api *client.Client, path string) ([]json.RawMessage, error) {
	answer, err := api.Do(ctx, client.Request{Path: path, Query: map[string]string{"user": c.User}})
	if err != nil {
		return nil, err
	}
	var list struct{ Data []json.RawMessage }
	err = json.Unmarshal(answer, &list)
	return list.Data, err
}

func tenantIDs(ctx context.Context, api *client.Client) (ids []string, _ error) {
	for object, err := range api.List(ctx, tenantPath(), nil) {
		if err != nil {
			return nil, err
		}
		var tenant struct{ ID string }
		if err := json.Unmarshal(object, &tenant); err != nil {
			return nil, err
		}
		ids = append(ids, tenant.ID)
	}
	return ids, nil
}

func withMember(object json.RawMessage, name, value string) (json.RawMessage, error) {
	members, err := parseRecord(object)
	if err != nil {
		return nil, err
	}
	members[name] = value
	return json.Marshal(members)
}

type budgetArguments struct {
	tenantArgument
	Name string `arg:"" help:"The budget's name."`
}

type budgetsSet struct {
	budgetArguments `json:"-"`

	Unit   string  `json:"unit" required:"" help:"tokens or credits."`
	Limit  decimal `json:"limit" required:"" help:"How much each period allows."`
	Period string  `json:"period" required:"" help:"day, week, month or total. Periods are UTC."`
	Scope  string  `json:"scope" default:"tenant" help:"tenant, or user to give each end user this limit."`
	Strict bool    `json:"strict" help:"Never pass the limit, even by one call. Tokens only."`
}

func (c *budgetsSet) Run(ctx context.Context, r *Remote) error {
	return r.adminShow(ctx, budgetColumns, client.Request{Method: http.MethodPut, Path: tenantPath(c.Tenant, "budgets", c.Name), Body: c})
}

type budgetsDelete struct{ budgetArguments }

func (c *budgetsDelete) Run(ctx context.Context, r *Remote) error {
	if _, err := r.AdminDo(ctx, client.Request{Method: http.MethodDelete, Path: tenantPath(c.Tenant, "budgets", c.Name)}); err != nil {
		return err
	}
	note(r.term.Err, "Deleted budget %s.", c.Name)
	return nil
}
