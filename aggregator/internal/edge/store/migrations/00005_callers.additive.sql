-- +goose Up

-- Empty for the extender's own holds.
ALTER TABLE holds ADD COLUMN created_by text NOT NULL DEFAULT '';
CREATE INDEX ON holds (created_by) WHERE ended_at IS NULL;
