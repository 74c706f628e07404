-- A run keeps its own copy of the module, so replacing or deleting a workflow changes none that has started.
CREATE TABLE workflows (
    tenant_id  text NOT NULL REFERENCES tenants,
    name       text NOT NULL,
    source     bytea NOT NULL,
    -- What the API shows of it: its meta, version and warnings.
    summary    bytea NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

ALTER TABLE runs
    ADD workflow     text NOT NULL DEFAULT '',
    ADD resumed_from text,
    -- A workflow's value, or why it stopped.
    ADD outcome      bytea;
-- Two resumes of one run would both write its journal's next entries.
CREATE UNIQUE INDEX runs_resumed_once ON runs (resumed_from) WHERE resumed_from IS NOT NULL;

-- What a workflow's attempts have finished. A journal is named by its first run, and goes with it.
CREATE TABLE journal (
    first_run_id text COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind         text NOT NULL,
    key_hash     bytea NOT NULL,
    value        bytea NOT NULL,
    PRIMARY KEY (first_run_id, kind, key_hash)
);
