-- +goose Up

-- Every revision of every class and pool. Rows are only ever added, so whatever
-- names a revision can always read it.
CREATE TABLE definitions (
    kind       text NOT NULL,
    name       text NOT NULL,
    revision   bigint NOT NULL,
    source     text NOT NULL,
    created_at timestamptz NOT NULL,
    -- The object as JSON, compared byte for byte. NULL in a revision that deletes it.
    manifest   text,
    PRIMARY KEY (kind, name, revision)
);
