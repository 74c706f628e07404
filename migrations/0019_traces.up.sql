-- The span of the request that started the run, so that each attempt joins its trace. Empty if tracing was off.
ALTER TABLE runs ADD trace_parent text NOT NULL DEFAULT '';
