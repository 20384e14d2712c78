-- +goose Up

-- One row. A program whose newest migration is below oldest_program refuses
-- to start. Every release reads this table, so its shape never changes.
CREATE TABLE schema_compatibility (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    oldest_program bigint NOT NULL
);
INSERT INTO schema_compatibility (oldest_program) VALUES (1);

-- The current state of each node. Spare room in each page lets heartbeats
-- rewrite a row without touching the index.
CREATE TABLE nodes (
    name        text PRIMARY KEY,
    epoch       bigint NOT NULL,
    sequence    bigint NOT NULL,
    generation  bigint NOT NULL,
    snapshot    bytea NOT NULL,
    observed_at timestamptz NOT NULL,
    last_seen   timestamptz NOT NULL
) WITH (fillfactor = 70);
