-- +goose Up

-- An older program would roll hours up without their hardware and owners, so those hours would have no cost.
UPDATE schema_compatibility SET oldest_program = 12;

-- What exporters measured of their devices, as means over about five minutes. The arrays have an entry for each device.
CREATE TABLE device_periods (
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL,
    node         text NOT NULL,
    devices      text[] NOT NULL,
    utilization  real[] NOT NULL,
    memory_bytes bigint[] NOT NULL
);
CREATE INDEX ON device_periods (ended_at);

CREATE VIEW device_usage AS
SELECT node, device, started_at, ended_at, measured.utilization, measured.memory_bytes
FROM device_periods, unnest(devices, device_periods.utilization, device_periods.memory_bytes) AS measured (device, utilization, memory_bytes);

-- The kinds of hardware that can have a price. The id is a hash of the other columns.
CREATE TABLE hardware (
    id             bigint PRIMARY KEY,
    is_accelerator boolean NOT NULL,
    node_type      text NOT NULL,
    resource       text NOT NULL,
    model          text NOT NULL,
    classes        text NOT NULL
);

-- The figures of rollups for each kind of hardware, in device-hours, CPU-hours and GiB-hours.
CREATE TABLE hardware_rollups (
    hour           timestamptz NOT NULL,
    hardware       bigint NOT NULL,
    capacity       float8 NOT NULL,
    unknown        float8 NOT NULL,
    silent         float8 NOT NULL,
    finished_init  float8 NOT NULL,
    misaligned     float8 NOT NULL,
    prized         float8 NOT NULL,
    usable         float8 NOT NULL,
    numa_fragments float8 NOT NULL,
    stranded       float8 NOT NULL,
    slivers        float8 NOT NULL,
    remainders     float8 NOT NULL,
    scattered      float8 NOT NULL,
    unhealthy      float8 NOT NULL,
    closed         float8 NOT NULL
);
CREATE INDEX ON hardware_rollups (hour);

-- Who held those hours. The type OwnerHours of package capacity describes the columns.
CREATE TABLE owner_rollups (
    hour            timestamptz NOT NULL,
    hardware        bigint NOT NULL,
    allocated       real NOT NULL,
    measured        real NOT NULL,
    idle            real NOT NULL,
    busy            real NOT NULL,
    memory_measured real NOT NULL,
    byte_hours      real NOT NULL,
    held            real NOT NULL,
    namespace       text NOT NULL,
    workload        text NOT NULL,
    team_labels     text NOT NULL
);
CREATE INDEX ON owner_rollups (hour);

ALTER VIEW capacity_hours RENAME COLUMN usable TO fits_current_pods;
