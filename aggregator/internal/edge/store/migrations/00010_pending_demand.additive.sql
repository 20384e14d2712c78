-- +goose Up

-- What waiting work requested, hour by hour. A key has no row for an hour in which nothing of it waited.
-- The exception is the fleet's pods, whose row has the seconds for which the hour was sampled.
CREATE TABLE demand_rollups (
    hour           timestamptz NOT NULL,
    -- The scope is fleet, namespace or cause. The name is the namespace's or the cause's.
    scope          text NOT NULL,
    resource       text NOT NULL,
    name           text NOT NULL,
    seconds        double precision NOT NULL,
    -- The sum of each sample's amount times the seconds that it stands for.
    amount_seconds double precision NOT NULL,
    peak           double precision NOT NULL,
    PRIMARY KEY (scope, hour, resource, name)
);
CREATE INDEX ON demand_rollups (hour);
