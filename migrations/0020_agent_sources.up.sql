-- An agent's file as it was saved, so that it can be edited. NULL for one that came as JSON, or from an earlier release.
ALTER TABLE catalog ADD source text;
