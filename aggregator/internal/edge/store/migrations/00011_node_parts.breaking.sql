-- +goose Up

-- A node's present state is now only its open parts in history. An older program would not see that state change.
UPDATE schema_compatibility SET oldest_program = 11;

-- The new name also stops an older program that is still running from reading and writing nodes.
-- A whole snapshot stays until its node next changes, since a node that was stored before history began has no parts.
ALTER TABLE nodes RENAME COLUMN snapshot TO whole_snapshot;
