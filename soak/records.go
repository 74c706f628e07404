package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/gatewaytest"
)

// leftovers are queries that must find nothing.
var leftovers = []struct{ what, query string }{
	{"unfinished runs", `SELECT id || ' ' || status FROM runs WHERE status <> 'finished'`},
	{"runs without gapless seqs and exactly one result, last", `
		SELECT r.id FROM runs r LEFT JOIN (
			SELECT run_id, seq, convert_from(data, 'UTF8')::json AS event FROM events) e ON e.run_id = r.id
		GROUP BY r.id HAVING (
			min(seq) = 1 AND max(seq) = count(*) AND bool_and((event->>'seq')::bigint = seq)
			AND array_agg(seq) FILTER (WHERE event->>'type' = 'result') = ARRAY[max(seq)]) IS NOT TRUE`},
	{"calls not charged exactly once, or charged though released", `
		SELECT c.id || ' ' || c.state FROM calls c LEFT JOIN ledger l ON l.call_id = c.id
		GROUP BY c.id HAVING coalesce(sum(l.calls), 0) <> (c.state <> 'released')::int`},
	{"holds and waiters left", `
		SELECT call_id || ' of ' || run_id FROM holds UNION SELECT id || ' of ' || run_id FROM calls WHERE state = 'held'
		UNION SELECT call_id || ' of ' || run_id FROM hold_waiters`},
	{"busy sessions", `SELECT id FROM sessions WHERE active_run_id IS NOT NULL`},
}

// checkRecords holds the database against what the callers and the model saw.
func checkRecords(ctx context.Context, report *report, l *load) error {
	db, err := pgx.Connect(ctx, l.rig.postgres.URL())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close(ctx) }()
	if err := checkRuns(ctx, report, db, l); err != nil {
		return err
	}
	for _, leftover := range leftovers {
		rows, _ := db.Query(ctx, leftover.query)
		found, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return fmt.Errorf("find %s: %w", leftover.what, err)
		}
		report.none(leftover.what, found)
	}
	if err := checkCalls(ctx, report, db, l.rig.model.Calls()); err != nil {
		return err
	}
	var verification json.RawMessage
	if err := l.rig.admin(ctx, http.MethodPost, "/usage/verify", gatewaytest.Body{"tenant": tenant}, &verification); err != nil {
		return err
	}
	var verdict struct {
		OK      bool
		Tenants int
	}
	err = json.Unmarshal(verification, &verdict)
	report.check(verdict.OK && verdict.Tenants == 1, "counters against the ledger: %s", verification)
	return err
}

type storedRun struct {
	ID       string
	Subtype  agent.Subtype
	LastSeq  int64
	Attempts int
}

func checkRuns(ctx context.Context, report *report, db *pgx.Conn, l *load) error {
	rows, _ := db.Query(ctx, `
		SELECT id, coalesce(subtype, ''), (SELECT coalesce(max(seq), 0) FROM events WHERE run_id = runs.id), attempts
		FROM runs`)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[storedRun])
	if err != nil {
		return err
	}
	stored := map[string]storedRun{}
	for _, row := range all {
		stored[row.ID] = row
	}
	runs := slices.Concat(l.conversations...)
	kinds, subtypes := map[kind]int{}, map[agent.Subtype]int{}
	resumed := 0
	var unanswered, differing, unexcused []string
	for _, run := range runs {
		row, name := stored[run.id], fmt.Sprintf("%s (%s) %s", run.label(), run.kind, run.id)
		kinds[run.kind]++
		subtypes[row.Subtype]++
		resumed += min(row.Attempts-1, 1)
		switch {
		case run.err != nil:
			unanswered = append(unanswered, fmt.Sprintf("%s: %v", name, run.err))
		case row.Subtype != run.result.Subtype || row.LastSeq != run.lastSeq:
			differing = append(differing, fmt.Sprintf("%s: saw %s at %d, stored %s at %d", name, run.result.Subtype, run.lastSeq, row.Subtype, row.LastSeq))
		case !run.endedAsPlanned():
			unexcused = append(unexcused, fmt.Sprintf("%s: %s %q %q", name, row.Subtype, run.result.Text, run.result.Error))
		}
	}
	report.check(len(all) == len(runs), "runs stored: %d of %d, %v, ending %v", len(all), len(runs), kinds, subtypes)
	report.check(resumed > 0, "runs that had more than one attempt: %d", resumed)
	report.none("runs whose caller did not get gapless events up to a result", unanswered)
	report.none("runs stored otherwise than their caller saw them", differing)
	report.none("runs with a wrong answer, or that a fault ended", unexcused)
	return checkFiles(ctx, report, l)
}
