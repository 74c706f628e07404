CREATE INDEX runs_queued ON runs (tenant_id, id) WHERE status = 'queued';

ALTER TABLE runs ADD events_expired boolean NOT NULL DEFAULT false;
CREATE INDEX runs_with_events ON runs (finished_at) WHERE status = 'finished' AND NOT events_expired;

-- The signing secret is in secrets.
CREATE TABLE webhooks (
    tenant_id text NOT NULL REFERENCES tenants,
    name      text NOT NULL,
    url       text NOT NULL,
    events    text[] NOT NULL,
    PRIMARY KEY (tenant_id, name)
);
