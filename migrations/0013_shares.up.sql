-- Null leaves API keys' runs unlimited, and gives browser tokens the default.
ALTER TABLE tenants ADD max_concurrent_runs_per_user integer;

-- A queued run is not claimed before this, because its provider is being given a rest.
ALTER TABLE runs ADD not_before timestamptz;

ALTER TABLE webhooks
    -- The receiver answered 410.
    ADD disabled         boolean NOT NULL DEFAULT false,
    -- Until then, deliveries are also signed with the secret before the current one.
    ADD old_secret_until timestamptz;

CREATE INDEX runs_of_user ON runs (tenant_id, end_user, created_at) WHERE end_user <> '';
