package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"tollgate/agent"
	"tollgate/internal/gatewaytest"
	"tollgate/internal/pgtest"
)

func TestWithoutPostgresNoModelCallIsMadeAndNoChargeIsLost(t *testing.T) {
	t.Parallel()
	cluster := pgtest.OwnCluster(t)
	gateway := gatewaytest.Start(t, env{"DATABASE_URL": cluster.URL()})
	tenant, probe := gateway.NewTenant(t), gateway.Client(t, "")
	session := tenant.Succeed(body{"prompt": "hi"}).SessionID()
	inFlight := tenant.Stream(body{"prompt": script(priced(3, gated("Working", "outage")))})
	inFlight.Until(agent.TypeAssistantDelta)
	probe.Get("/readyz").Want(http.StatusOK)

	cluster.Kill()
	gateway.Model.Open("outage")
	tenant.Submit(body{"prompt": "hi"}).WantProblem(http.StatusServiceUnavailable, "database")
	tenant.Submit(body{"prompt": "hi", "session_id": session}).WantProblem(http.StatusServiceUnavailable, "database")
	probe.Get("/readyz").Want(http.StatusServiceUnavailable)
	probe.Get("/healthz").Want(http.StatusOK)
	equal(t, "model calls", len(tenant.ModelCalls()), 2)

	cluster.Start()
	inFlight.FinishAs(agent.Success)
	gatewaytest.Eventually(t, func() error {
		if response := tenant.Submit(body{"prompt": "hi", "session_id": session, "stream": false}); response.Status != http.StatusOK {
			return fmt.Errorf("a run gets %d: %s", response.Status, response.Body)
		}
		return nil
	})
	wantLedgerAsServed(t, tenant)
}

func TestDatabaseHoldsNoKey(t *testing.T) {
	t.Parallel()
	gateway := gatewaytest.Start(t, nil)
	tenant := gateway.NewTenant(t)
	tenant.Succeed(body{"prompt": "hi"})
	db := pgtest.Connect(t, gateway.Env["DATABASE_URL"])
	stored := func(text string) (found bool) {
		// In the XML of a table, bytea is hex.
		err := db.QueryRow(t.Context(), `
			SELECT bool_or(strpos(dump, $1) > 0 OR strpos(lower(dump), encode(convert_to($1, 'UTF8'), 'hex')) > 0)
			FROM set_config('xmlbinary', 'hex', true) AS setting, schema_to_xml('public', false, false, left(setting, 0)) AS tables, CAST(tables AS text) AS dump`, text).Scan(&found)
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	equal(t, "the search finds text and bytes", []bool{stored(tenant.ID), stored("initializing")}, []bool{true, true})
	for _, secret := range []string{tenant.Key, gatewaytest.AdminKey, gatewaytest.SecretKey, gatewaytest.ProviderKey} {
		equal(t, secret+" is stored", stored(secret), false)
	}
}
