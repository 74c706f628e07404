CREATE TABLE tenants (
    id         text PRIMARY KEY,
    name       text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id         text PRIMARY KEY,
    tenant_id  text NOT NULL REFERENCES tenants,
    name       text NOT NULL DEFAULT '',
    -- SHA-256 is enough: a key is 256 random bits, so there is nothing to guess.
    hash       bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON api_keys (tenant_id, id);

-- One row: the fingerprint of GATEWAY_SECRET_KEY, so that a replica with another key refuses to start.
CREATE TABLE installation (
    singleton          boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    secret_fingerprint bytea NOT NULL
);
