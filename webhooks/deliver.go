package webhooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tollgate/billing"
	"tollgate/internal/ids"
	"tollgate/internal/jobs"
)

const (
	deliveryTimeout = 15 * time.Second
	// River waits attempt⁴ seconds after each, so these span about a day.
	maxAttempts = 14
)

type deliveryJob struct {
	Tenant    string `json:"tenant"`
	Webhook   string `json:"webhook"`
	MessageID string `json:"message_id"`
	Body      []byte `json:"body"`
}

func (deliveryJob) Kind() string { return "deliver_webhook" }

// Publish queues an event for a tenant's webhooks in the transaction of what it reports, so that neither exists without the other.
func (s *Service) Publish(ctx context.Context, tx pgx.Tx, tenant, event string, data any) error {
	rows, _ := tx.Query(ctx, `SELECT name FROM webhooks WHERE tenant_id = $1 AND $2 = ANY (events)`, tenant, event)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(names) == 0 {
		return err
	}
	body, err := json.Marshal(map[string]any{"type": event, "timestamp": time.Now().UTC(), "tenant": tenant, "data": data})
	for _, name := range names {
		if err == nil {
			_, err = s.queue.InsertTx(ctx, tx, deliveryJob{tenant, name, ids.New("msg"), body}, &river.InsertOpts{Queue: jobs.QueueWebhooks, MaxAttempts: maxAttempts})
		}
	}
	return err
}

func (s *Service) deliver(ctx context.Context, job *river.Job[deliveryJob]) error {
	var address string
	err := s.db.QueryRow(ctx, `SELECT url FROM webhooks WHERE tenant_id = $1 AND name = $2`, job.Args.Tenant, job.Args.Webhook).Scan(&address)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	request, err := s.sign(ctx, address, job.Args)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // Without the URL, which may be a secret.
	} else if err == nil {
		_ = response.Body.Close()
		if response.StatusCode/100 != 2 {
			err = fmt.Errorf("status %d", response.StatusCode)
		}
	}
	if err != nil {
		s.log.Warn("a webhook was not delivered", "tenant", job.Args.Tenant, "webhook", job.Args.Webhook, "attempt", job.Attempt, "of", maxAttempts, "error", err)
	}
	return err
}

func (s *Service) sign(ctx context.Context, address string, delivery deliveryJob) (*http.Request, error) {
	secret, err := s.tenants.Secret(ctx, secretOf(delivery.Tenant, delivery.Webhook))
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhook(string(secret))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, signErr := signer.Sign(delivery.MessageID, now, delivery.Body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(delivery.Body))
	if err := errors.Join(signErr, err); err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, delivery.MessageID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

type crossingsJob struct{}

func (crossingsJob) Kind() string { return "announce_budget_crossings" }

func (s *Service) announceCrossings(ctx context.Context, _ *river.Job[crossingsJob]) error {
	return s.ledger.TakeCrossings(ctx, func(tx pgx.Tx, crossing billing.Crossing) error {
		event := BudgetWarning
		if crossing.Percent == 100 {
			event = BudgetExhausted
		}
		return s.Publish(ctx, tx, crossing.Tenant, event, crossing)
	})
}
