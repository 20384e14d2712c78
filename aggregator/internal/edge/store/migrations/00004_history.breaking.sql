-- +goose Up

-- An older program would change nodes without their history.
UPDATE schema_compatibility SET oldest_program = 4;

ALTER TABLE nodes
    -- Of the snapshot, to tell a repeat from a rival without reading it.
    ADD COLUMN digest bigint NOT NULL DEFAULT 0,
    -- When the state began. NULL until the node has history.
    ADD COLUMN since timestamptz;

-- Each report leaves a dead row, and each snapshot a dead value. A vacuum that
-- rests between pages would fall behind a busy fleet.
ALTER TABLE nodes SET (autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0);

-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE nodes ALTER COLUMN snapshot SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
-- +goose StatementEnd

-- Each part of each node, for as long as it lasted; package history defines
-- kind and body. Partitions go by the end, so dropping old ones keeps whatever
-- is still allocated.
CREATE TABLE history (
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL DEFAULT 'infinity',
    digest       bigint NOT NULL,
    -- A state's position, when it was last confirmed, and from when it was not known to hold.
    epoch        bigint,
    sequence     bigint,
    heard_at     timestamptz,
    silent_at    timestamptz,
    -- An allocation's.
    millicpus    bigint,
    memory_bytes bigint,
    numa_nodes   integer[],
    devices      text[],
    kind         smallint NOT NULL,
    node         text NOT NULL,
    namespace    text,
    pod          text,
    cpus         text,
    body         bytea NOT NULL
) PARTITION BY RANGE (ended_at);
CREATE INDEX ON history (node, started_at);
CREATE INDEX ON history (started_at);
CREATE TABLE history_open PARTITION OF history FOR VALUES FROM ('9999-01-01 00:00Z') TO (MAXVALUE)
    WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0);

-- What exporters measured, as sums of amounts times seconds. The row without a
-- namespace has the seconds measured.
CREATE TABLE usage (
    hour           timestamptz NOT NULL,
    node           text NOT NULL,
    namespace      text NOT NULL,
    seconds        float8 NOT NULL,
    cpus           float8 NOT NULL,
    idle_exclusive float8 NOT NULL,
    memory_bytes   float8 NOT NULL,
    PRIMARY KEY (hour, node, namespace)
) WITH (fillfactor = 70);

-- Means over the seconds of an hour in which some node of the group reported.
CREATE TABLE rollups (
    hour           timestamptz NOT NULL,
    seconds        real NOT NULL,
    peak           real NOT NULL,
    capacity       real NOT NULL,
    allocated      real NOT NULL,
    unknown        real NOT NULL,
    silent         real NOT NULL,
    finished_init  real NOT NULL,
    misaligned     real NOT NULL,
    -- These are of the end of the hour, and count only where assessed is 1.
    assessed       real NOT NULL,
    usable         real NOT NULL,
    numa_fragments real NOT NULL,
    stranded       real NOT NULL,
    slivers        real NOT NULL,
    remainders     real NOT NULL,
    scattered      real NOT NULL,
    unhealthy      real NOT NULL,
    closed         real NOT NULL,
    prized         real NOT NULL,
    -- These count only where metered is 1.
    metered        real NOT NULL,
    used           real NOT NULL,
    idle_exclusive real NOT NULL,
    scope          text NOT NULL,
    resource       text NOT NULL,
    name           text NOT NULL,
    PRIMARY KEY (scope, resource, hour, name)
) PARTITION BY RANGE (hour);
CREATE INDEX ON rollups (hour);

-- Times whose rollups are out of date. Any writer adds rows, and only the
-- leader turns them into due_hours, so none is lost between its read and a commit.
CREATE TABLE corrections (since timestamptz NOT NULL, until timestamptz NOT NULL);
CREATE TABLE due_hours (hour timestamptz PRIMARY KEY);

CREATE TABLE history_progress (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    rolled_until timestamptz NOT NULL DEFAULT now(),
    -- The labels that rollups are grouped by.
    group_labels text[] NOT NULL DEFAULT '{}',
    -- When the Kubernetes API's parts were last known to be current.
    watched_at   timestamptz
);
INSERT INTO history_progress DEFAULT VALUES;

CREATE VIEW allocations AS
SELECT node, namespace, pod, started_at, nullif(ended_at, 'infinity') AS ended_at,
    CASE WHEN kind < 5 THEN 'exporter' ELSE 'cluster' END AS source,
    millicpus / 1000.0 AS requested_cpus, memory_bytes AS requested_memory_bytes,
    nullif(cpus, '') AS cpus, coalesce(numa_nodes, '{}') AS numa_nodes, coalesce(devices, '{}') AS devices
FROM history WHERE pod IS NOT NULL;

CREATE VIEW node_versions AS
SELECT node, started_at, nullif(ended_at, 'infinity') AS ended_at, CASE kind WHEN 2 THEN 'exporter' ELSE 'cluster' END AS source
FROM history WHERE kind IN (2, 5);

CREATE VIEW reporting_gaps AS
SELECT node, silent_at AS started_at, ended_at FROM history WHERE kind = 1 AND silent_at IS NOT NULL;

CREATE VIEW capacity_hours AS
SELECT hour, scope, name, resource, seconds, capacity, allocated, peak, unknown, silent, finished_init, misaligned,
    CASE WHEN assessed > 0 THEN usable END AS usable,
    CASE WHEN assessed > 0 THEN numa_fragments END AS numa_fragments,
    CASE WHEN assessed > 0 THEN stranded END AS stranded,
    CASE WHEN assessed > 0 THEN slivers END AS slivers,
    CASE WHEN assessed > 0 THEN remainders END AS remainders,
    CASE WHEN assessed > 0 THEN scattered END AS scattered,
    CASE WHEN assessed > 0 THEN unhealthy END AS unhealthy,
    CASE WHEN assessed > 0 THEN closed END AS closed,
    CASE WHEN assessed > 0 THEN prized END AS prized,
    CASE WHEN metered > 0 THEN used END AS used,
    CASE WHEN metered > 0 THEN idle_exclusive END AS idle_exclusive
FROM rollups;
