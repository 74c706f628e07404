-- Under a browser token a conversation's name is its user's own. Under an API key the owner is ''.
ALTER TABLE sessions ADD conversation_owner text NOT NULL DEFAULT '';
DROP INDEX sessions_conversation;
CREATE UNIQUE INDEX sessions_conversation ON sessions (tenant_id, conversation, conversation_owner) WHERE conversation IS NOT NULL;
CREATE INDEX ON runs (tenant_id, end_user, id);
