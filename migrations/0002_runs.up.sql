-- Text that a user or a model wrote is bytea throughout: text and jsonb cannot hold NUL.

-- A replica's lease on its runs.
CREATE TABLE replicas (
    id         text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

CREATE TABLE sessions (
    id            text COLLATE "C" PRIMARY KEY,
    tenant_id     text NOT NULL REFERENCES tenants,
    end_user      text NOT NULL,
    conversation  text,
    access        text NOT NULL,
    -- What a run that leaves them out inherits: model, system prompt, effort.
    settings      bytea NOT NULL,
    -- Changes whenever the stored state does, so that a replica knows if its warm copy is current.
    version       bigint NOT NULL DEFAULT 0,
    active_run_id text,
    -- The last run lost work, and the model has not been told yet.
    interrupted   boolean NOT NULL DEFAULT false,
    workspace_key text NOT NULL DEFAULT '',
    created_at    timestamptz NOT NULL DEFAULT now(),
    updated_at    timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX sessions_conversation ON sessions (tenant_id, conversation) WHERE conversation IS NOT NULL;
CREATE INDEX ON sessions (tenant_id, id);

-- The runtime's record of a conversation, in the pieces that checkpoints appended.
CREATE TABLE session_state (
    session_id  text COLLATE "C" NOT NULL REFERENCES sessions ON DELETE CASCADE,
    byte_offset bigint NOT NULL,
    data        bytea NOT NULL,
    PRIMARY KEY (session_id, byte_offset)
);

CREATE TABLE runs (
    id               text COLLATE "C" PRIMARY KEY,
    tenant_id        text NOT NULL REFERENCES tenants,
    session_id       text COLLATE "C" NOT NULL,
    key_id           text NOT NULL,
    end_user         text NOT NULL,
    model            text NOT NULL,
    access           text NOT NULL,
    request          bytea NOT NULL,
    metadata         bytea,
    idempotency_key  text,
    request_hash     bytea,
    status           text NOT NULL CHECK (status IN ('queued', 'running', 'waiting', 'finished')),
    -- The fence: only this replica may write for the run, and none once it has finished.
    replica_id       text,
    cancel_requested boolean NOT NULL DEFAULT false,
    -- Another replica is streaming the run. NOTIFY serialises commits, so it is sent only then.
    watched          boolean NOT NULL DEFAULT false,
    subtype          text,
    text             bytea NOT NULL DEFAULT '',
    error            bytea NOT NULL DEFAULT '',
    duration_ms      bigint,
    created_at       timestamptz NOT NULL DEFAULT now(),
    finished_at      timestamptz,
    CHECK ((status = 'finished') = (subtype IS NOT NULL))
);
CREATE INDEX ON runs (tenant_id, id);
CREATE INDEX ON runs (session_id, id);
CREATE INDEX runs_unfinished ON runs (tenant_id) WHERE status <> 'finished';
CREATE UNIQUE INDEX runs_idempotency ON runs (tenant_id, idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE events (
    run_id text COLLATE "C" NOT NULL,
    seq    bigint NOT NULL,
    last   boolean NOT NULL DEFAULT false,
    data   bytea NOT NULL,
    PRIMARY KEY (run_id, seq)
);
