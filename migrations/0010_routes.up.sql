-- The operator's named providers. A provider's key is in secrets, under the tenant ''.
CREATE TABLE providers (
    name     text PRIMARY KEY,
    -- Type, URL and the other settings, as in tenants.provider.
    endpoint jsonb NOT NULL
);
ALTER TABLE secrets DROP CONSTRAINT secrets_tenant_id_fkey;

-- A model name whose calls go to its targets, in order.
CREATE TABLE routes (
    name              text PRIMARY KEY,
    context_tokens    bigint,
    max_output_tokens bigint
);

CREATE TABLE route_targets (
    route    text NOT NULL REFERENCES routes ON DELETE CASCADE,
    position integer NOT NULL,
    provider text NOT NULL REFERENCES providers,
    model    text NOT NULL,
    PRIMARY KEY (route, position)
);

-- The target of a call whose model is a route. They are names, not references: the ledger outlives a provider.
ALTER TABLE calls ADD provider text, ADD provider_model text;
ALTER TABLE ledger ADD provider text, ADD provider_model text;

-- Every entry of a call names its target: the charge, a reversal and any adjustment.
CREATE FUNCTION name_target() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    SELECT provider, provider_model INTO NEW.provider, NEW.provider_model FROM calls WHERE id = NEW.call_id;
    RETURN NEW;
END $$;
CREATE TRIGGER targeted BEFORE INSERT ON ledger FOR EACH ROW WHEN (NEW.call_id IS NOT NULL) EXECUTE FUNCTION name_target();
