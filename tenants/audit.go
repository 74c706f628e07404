package tenants

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/internal/page"
)

// AuditEntry is one change that was asked for through the API.
type AuditEntry struct {
	ID         int64           `json:"id"`
	At         time.Time       `json:"at"`
	Action     string          `json:"action"`
	Tenant     string          `json:"tenant"`
	Target     string          `json:"target"`
	Details    json.RawMessage `json:"details"`
	RequestID  string          `json:"request_id"`
	RemoteAddr string          `json:"remote_addr"`
	// Completed is false if the gateway failed before it knew that the change was made.
	Completed bool `json:"completed"`
}

// Audited records entry and only then makes the change, so that no crash leaves a change without its record.
// A change that is refused with a fault leaves none.
func (s *Store) Audited(ctx context.Context, entry AuditEntry, change func(context.Context) error) error {
	ctx = context.WithoutCancel(ctx)
	err := s.db.QueryRow(ctx, `
		INSERT INTO audit_log (action, tenant_id, target, details, request_id, remote_addr) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id`,
		entry.Action, entry.Tenant, entry.Target, entry.Details, entry.RequestID, entry.RemoteAddr).Scan(&entry.ID)
	if err != nil {
		return err
	}
	err = change(ctx)
	conclude := `UPDATE audit_log SET completed = true WHERE id = $1`
	if _, refused := errors.AsType[*fault.Error](err); refused {
		conclude = `DELETE FROM audit_log WHERE id = $1`
	} else if err != nil {
		return err
	}
	if _, concludeErr := s.db.Exec(ctx, conclude, entry.ID); concludeErr != nil {
		slog.Warn("an audit entry was left incomplete", "audit_id", entry.ID, "error", concludeErr)
	}
	return err
}

// AuditLog lists changes, newest first, for one tenant or for all.
func (s *Store) AuditLog(ctx context.Context, tenant string, request page.Request) (page.List[AuditEntry], error) {
	before, err := strconv.ParseInt(request.Cursor, 10, 64)
	if err := request.CheckCursor(func(string) bool { return err == nil && before > 0 }); err != nil {
		return page.List[AuditEntry]{}, err
	}
	rows, _ := s.db.Query(ctx, `
		SELECT id, at, action, tenant_id, target, details, request_id, remote_addr, completed FROM audit_log
		WHERE ($1 = '' OR tenant_id = $1) AND ($2::bigint = 0 OR id < $2) ORDER BY id DESC LIMIT $3`, tenant, before, request.Limit+1)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[AuditEntry])
	return page.Of(entries, request, func(entry AuditEntry) string { return strconv.FormatInt(entry.ID, 10) }), err
}
