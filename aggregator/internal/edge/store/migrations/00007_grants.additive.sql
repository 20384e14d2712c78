-- +goose Up

-- The pools' amounts and declared resources that pods have taken from their
-- holds. No node reports who uses those, so a row lasts until its pod has ended.
CREATE TABLE grants (
    hold_serial bigint NOT NULL,
    -- The index of the pod's place in the hold's plan, and the node of that place.
    member      integer NOT NULL,
    node        text NOT NULL,
    -- The pod as NAMESPACE/NAME, and the node that it runs on.
    pod         text NOT NULL,
    pod_uid     text NOT NULL,
    pod_node    text NOT NULL,
    -- JSON, in the form that holds.plan has.
    devices     bytea NOT NULL,
    ended_at    timestamptz,
    changed     xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (hold_serial, member)
);
CREATE INDEX ON grants (changed);

-- The places whose nodes can no longer take their pods, by index in the plan.
ALTER TABLE holds ADD COLUMN lost_places jsonb NOT NULL DEFAULT '{}';

-- The last two checks for expired holds. Aggregators check several times a
-- second, so a longer gap is an outage or a jump of the clock.
CREATE TABLE hold_clock (
    only_row            boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    checked_at          timestamptz NOT NULL DEFAULT now(),
    previous_checked_at timestamptz NOT NULL DEFAULT now(),
    -- How many checks in a row came after a long gap.
    long_gaps           bigint NOT NULL DEFAULT 0,
    -- The start time tells one Postgres process from another.
    server_started_at   timestamptz,
    server_changed      boolean NOT NULL DEFAULT false
) WITH (fillfactor = 10);
INSERT INTO hold_clock DEFAULT VALUES;

-- The generation of every scope that has no row. Pruning raises it.
INSERT INTO generations (scope, generation) VALUES ('floor', 0);
