-- The event that asks the question.
ALTER TABLE questions ADD seq bigint NOT NULL DEFAULT 0;
