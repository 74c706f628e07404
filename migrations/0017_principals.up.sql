-- A key with no tenant is one of the operator's. Every earlier key is a member.
ALTER TABLE api_keys
    ALTER tenant_id DROP NOT NULL,
    ADD role   text NOT NULL DEFAULT 'member',
    ADD issued_by text NOT NULL DEFAULT '',
    ADD set_by text NOT NULL DEFAULT 'operator' CHECK (set_by IN ('operator', 'owner')),
    ADD CHECK (CASE WHEN tenant_id IS NULL THEN role IN ('admin', 'billing') ELSE role IN ('owner', 'member', 'runner', 'billing') END);

ALTER TABLE tenants ADD labels jsonb NOT NULL DEFAULT '{}';

-- The company's OpenID Connect provider, if there is one.
CREATE TABLE sign_in (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    settings  jsonb NOT NULL
);

-- Gives a role to one of that provider's groups or to one person: in a tenant or, with none, over the gateway.
CREATE TABLE role_bindings (
    name         text PRIMARY KEY,
    group_name   text NOT NULL,
    user_id      text NOT NULL,
    tenant_id    text REFERENCES tenants,
    role         text NOT NULL,
    access       text NOT NULL,
    repositories text[],
    CHECK ((group_name = '') <> (user_id = '')),
    CHECK (CASE WHEN tenant_id IS NULL THEN role IN ('admin', 'billing') ELSE role IN ('owner', 'member', 'runner', 'billing') END)
);
CREATE INDEX ON role_bindings (group_name);
CREATE INDEX ON role_bindings (user_id);

-- Empty in the entries of earlier releases, which did not record who acted.
ALTER TABLE audit_log
    ADD actor      text NOT NULL DEFAULT '',
    ADD actor_id   text NOT NULL DEFAULT '',
    ADD actor_kind text NOT NULL DEFAULT '';
CREATE INDEX ON audit_log (actor, id);
CREATE INDEX ON audit_log (actor_id, id);
CREATE INDEX ON audit_log (at);
