-- A repository's token is in secrets.
CREATE TABLE repositories (
    tenant_id  text NOT NULL REFERENCES tenants,
    name       text NOT NULL,
    settings   bytea NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, name)
);

-- What a repository's setup script made. The workspace storage has it under id, as two saved versions.
CREATE TABLE setup_results (
    tenant_id  text NOT NULL,
    repository text NOT NULL,
    digest     text NOT NULL,
    id         text NOT NULL,
    home_key   text NOT NULL,
    added_key  text NOT NULL,
    used_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, repository, digest),
    FOREIGN KEY (tenant_id, repository) REFERENCES repositories
);

ALTER TABLE sessions
    -- The repository that it starts from, as JSON.
    ADD checkout    jsonb,
    -- The saved version that its diff is against. Null until it has had a run or a checkout.
    ADD first_files text,
    -- What a person has allowed for the rest of the session.
    ADD granted     text[] NOT NULL DEFAULT '{}';

-- The saved versions that a run's diff is between.
ALTER TABLE runs ADD files_before text, ADD files_after text;

ALTER TABLE tenants ADD approval_rules jsonb;

-- The other files of a workflow that has several, as JSON.
ALTER TABLE workflows ADD files bytea;
