-- +goose Up

-- One row, which says how long each kind of record is kept once it has ended.
CREATE TABLE retention (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    detail         interval NOT NULL DEFAULT '30 days',
    rollups        interval NOT NULL DEFAULT '730 days',
    incidents      interval NOT NULL DEFAULT '30 days',
    holds          interval NOT NULL DEFAULT '1 day',
    bind_holds     interval NOT NULL DEFAULT '10 minutes',
    -- The labels to group rollups by. NULL stands for the program's defaults.
    group_labels   text[],
    -- When a leader last read the clock. Ages are counted back from here.
    checked_at     timestamptz NOT NULL,
    -- Detail that ended before this time has been dropped.
    dropped_before timestamptz
);
INSERT INTO retention (group_labels, checked_at) SELECT nullif(group_labels, '{}'), rolled_until FROM history_progress;

-- Earlier releases did not store their flags. History that the default would
-- have dropped shows that a longer time was given, so it is kept for ten years.
UPDATE retention SET detail = '3650 days', rollups = '3650 days' WHERE EXISTS (
    SELECT FROM history WHERE ended_at < (SELECT date_trunc('day', checked_at - detail - interval '1 hour', 'UTC') FROM retention));
UPDATE retention SET rollups = '3650 days' WHERE EXISTS (
    SELECT FROM rollups WHERE hour < (SELECT date_trunc('month', checked_at - retention.rollups - interval '1 hour', 'UTC') FROM retention));

-- Periods that no leader saw pass: downtime, or a jump of the clock. They do not count toward any age.
CREATE TABLE clock_gaps (started_at timestamptz NOT NULL, ended_at timestamptz NOT NULL);

-- One row, which every aggregator updates now and then to learn whether Postgres takes writes.
CREATE TABLE write_checks (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    count    bigint NOT NULL DEFAULT 0
);
INSERT INTO write_checks DEFAULT VALUES;
