-- +goose Up

-- A column named changed has the transaction that last changed its row in a way
-- that other aggregators must follow. Unlike a counter, it finds commits that
-- land out of sequence.
ALTER TABLE nodes
    ADD COLUMN deleted_at timestamptz,
    ADD COLUMN changed xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX ON nodes (changed);

-- How many holds have been taken on each node and cluster-wide pool. A hold
-- commits only if its advice saw the same numbers.
CREATE TABLE generations (
    scope      text PRIMARY KEY,
    generation bigint NOT NULL,
    changed    xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX ON generations (changed);

CREATE TABLE holds (
    serial          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id              text NOT NULL,
    owner           text NOT NULL,
    idempotency_key text,
    -- Tells one request from another under one key.
    digest          bytea,
    state           text NOT NULL DEFAULT 'active',
    created_at      timestamptz NOT NULL DEFAULT now(),
    ttl             interval NOT NULL,
    expires_at      timestamptz NOT NULL,
    ended_at        timestamptz,
    pods            integer NOT NULL,
    nodes           text[] NOT NULL,
    -- Its pods and devices as JSON, and its Advice as protobuf.
    plan            bytea NOT NULL,
    advice          bytea,
    -- The UIDs of the pods that need it no more, by their index in the plan.
    done            jsonb NOT NULL DEFAULT '{}',
    changed         xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE UNIQUE INDEX holds_active_id ON holds (id) WHERE ended_at IS NULL;
CREATE UNIQUE INDEX holds_key ON holds (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX ON holds (id, serial);
CREATE INDEX ON holds (changed);

CREATE TABLE incidents (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind      text NOT NULL,
    time      timestamptz NOT NULL,
    namespace text NOT NULL,
    pod       text NOT NULL,
    uid       text NOT NULL,
    workload  text NOT NULL,
    node      text NOT NULL,
    -- Two Incidents as protobuf, which merge into the whole one.
    summary   bytea NOT NULL,
    evidence  bytea NOT NULL,
    UNIQUE (uid, kind)
);
CREATE INDEX ON incidents (namespace, pod);
CREATE INDEX ON incidents (namespace, split_part(workload, '/', 2));
CREATE INDEX ON incidents (time);
