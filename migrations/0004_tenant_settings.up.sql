ALTER TABLE tenants
    ADD suspended           boolean NOT NULL DEFAULT false,
    ADD default_model       text NOT NULL DEFAULT '',
    ADD allowed_models      text[],
    ADD max_access          text NOT NULL DEFAULT 'full',
    ADD max_concurrent_runs integer NOT NULL DEFAULT 100,
    ADD runs_per_minute     integer,
    -- Type, URL and key file. The key is in secrets.
    ADD provider            jsonb;

ALTER TABLE api_keys
    ADD hint       text NOT NULL DEFAULT '',
    ADD expires_at timestamptz,
    ADD revoked_at timestamptz;

-- Everything that is encrypted, so that a rotation has one table to rewrite.
CREATE TABLE secrets (
    tenant_id       text NOT NULL REFERENCES tenants,
    kind            text NOT NULL,
    name            text NOT NULL,
    key_fingerprint bytea NOT NULL,
    sealed          bytea NOT NULL,
    updated_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, kind, name)
);

-- A token bucket that all replicas share, kept as the moment at which it will be full again.
CREATE TABLE run_rates (
    tenant_id text PRIMARY KEY REFERENCES tenants,
    full_at   timestamptz NOT NULL
);

CREATE TABLE audit_log (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at          timestamptz NOT NULL DEFAULT now(),
    action      text NOT NULL,
    tenant_id   text NOT NULL,
    target      text NOT NULL,
    details     json,
    request_id  text NOT NULL,
    remote_addr text NOT NULL,
    completed   boolean NOT NULL DEFAULT false
);
CREATE INDEX ON audit_log (tenant_id, id);
