-- +goose Up

-- What tells two exporters with one node name from one that was restarted.
ALTER TABLE nodes
    -- When an exporter last replaced a different state of another epoch.
    ADD COLUMN taken_over_at timestamptz,
    -- Set when an exporter that had lost the node has reported since then.
    ADD COLUMN contested boolean NOT NULL DEFAULT false,
    -- While this is set, snapshot and history have a stand-in for what was reported.
    ADD COLUMN name_clash boolean NOT NULL DEFAULT false;
