-- A finished run's events move here. data is zstd of their lines, joined by newlines.
CREATE TABLE event_packs (
    run_id    text COLLATE "C" NOT NULL,
    first_seq bigint NOT NULL,
    last_seq  bigint NOT NULL,
    -- The pack ends with the run's result.
    last      boolean NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (run_id, last_seq)
);
-- It is compressed already.
ALTER TABLE event_packs ALTER data SET STORAGE EXTERNAL;

CREATE INDEX events_to_pack ON events (run_id) WHERE last;
