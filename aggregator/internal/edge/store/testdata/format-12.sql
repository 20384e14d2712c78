SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
CREATE TABLE public.history (
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone DEFAULT 'infinity'::timestamp with time zone NOT NULL,
    digest bigint NOT NULL,
    epoch bigint,
    sequence bigint,
    heard_at timestamp with time zone,
    silent_at timestamp with time zone,
    millicpus bigint,
    memory_bytes bigint,
    numa_nodes integer[],
    devices text[],
    kind smallint NOT NULL,
    node text NOT NULL,
    namespace text,
    pod text,
    cpus text,
    body bytea NOT NULL
)
PARTITION BY RANGE (ended_at);
CREATE VIEW public.allocations AS
 SELECT history.node,
    history.namespace,
    history.pod,
    history.started_at,
    NULLIF(history.ended_at, 'infinity'::timestamp with time zone) AS ended_at,
        CASE
            WHEN (history.kind < 5) THEN 'exporter'::text
            ELSE 'cluster'::text
        END AS source,
    ((history.millicpus)::numeric / 1000.0) AS requested_cpus,
    history.memory_bytes AS requested_memory_bytes,
    NULLIF(history.cpus, ''::text) AS cpus,
    COALESCE(history.numa_nodes, '{}'::integer[]) AS numa_nodes,
    COALESCE(history.devices, '{}'::text[]) AS devices
   FROM public.history
  WHERE (history.pod IS NOT NULL);
CREATE TABLE public.rollups (
    hour timestamp with time zone NOT NULL,
    seconds real NOT NULL,
    peak real NOT NULL,
    capacity real NOT NULL,
    allocated real NOT NULL,
    unknown real NOT NULL,
    silent real NOT NULL,
    finished_init real NOT NULL,
    misaligned real NOT NULL,
    assessed real NOT NULL,
    usable real NOT NULL,
    numa_fragments real NOT NULL,
    stranded real NOT NULL,
    slivers real NOT NULL,
    remainders real NOT NULL,
    scattered real NOT NULL,
    unhealthy real NOT NULL,
    closed real NOT NULL,
    prized real NOT NULL,
    metered real NOT NULL,
    used real NOT NULL,
    idle_exclusive real NOT NULL,
    scope text NOT NULL,
    resource text NOT NULL,
    name text NOT NULL
)
PARTITION BY RANGE (hour);
CREATE VIEW public.capacity_hours AS
 SELECT rollups.hour,
    rollups.scope,
    rollups.name,
    rollups.resource,
    rollups.seconds,
    rollups.capacity,
    rollups.allocated,
    rollups.peak,
    rollups.unknown,
    rollups.silent,
    rollups.finished_init,
    rollups.misaligned,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.usable
            ELSE NULL::real
        END AS fits_current_pods,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.numa_fragments
            ELSE NULL::real
        END AS numa_fragments,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.stranded
            ELSE NULL::real
        END AS stranded,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.slivers
            ELSE NULL::real
        END AS slivers,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.remainders
            ELSE NULL::real
        END AS remainders,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.scattered
            ELSE NULL::real
        END AS scattered,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.unhealthy
            ELSE NULL::real
        END AS unhealthy,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.closed
            ELSE NULL::real
        END AS closed,
        CASE
            WHEN (rollups.assessed > (0)::double precision) THEN rollups.prized
            ELSE NULL::real
        END AS prized,
        CASE
            WHEN (rollups.metered > (0)::double precision) THEN rollups.used
            ELSE NULL::real
        END AS used,
        CASE
            WHEN (rollups.metered > (0)::double precision) THEN rollups.idle_exclusive
            ELSE NULL::real
        END AS idle_exclusive
   FROM public.rollups;
SET default_table_access_method = heap;
CREATE TABLE public.clock_gaps (
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL
);
CREATE TABLE public.corrections (
    since timestamp with time zone NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.definitions (
    kind text NOT NULL,
    name text NOT NULL,
    revision bigint NOT NULL,
    source text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    manifest text
);
CREATE TABLE public.demand_rollups (
    hour timestamp with time zone NOT NULL,
    scope text NOT NULL,
    resource text NOT NULL,
    name text NOT NULL,
    seconds double precision NOT NULL,
    amount_seconds double precision NOT NULL,
    peak double precision NOT NULL
);
CREATE TABLE public.device_periods (
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    node text NOT NULL,
    devices text[] NOT NULL,
    utilization real[] NOT NULL,
    memory_bytes bigint[] NOT NULL
);
CREATE VIEW public.device_usage AS
 SELECT device_periods.node,
    measured.device,
    device_periods.started_at,
    device_periods.ended_at,
    measured.utilization,
    measured.memory_bytes
   FROM public.device_periods,
    LATERAL UNNEST(device_periods.devices, device_periods.utilization, device_periods.memory_bytes) measured(device, utilization, memory_bytes);
CREATE TABLE public.due_hours (
    hour timestamp with time zone NOT NULL
);
CREATE TABLE public.generations (
    scope text NOT NULL,
    generation bigint NOT NULL,
    changed xid8 DEFAULT pg_current_xact_id() NOT NULL
);
CREATE TABLE public.grants (
    hold_serial bigint NOT NULL,
    member integer NOT NULL,
    node text NOT NULL,
    pod text NOT NULL,
    pod_uid text NOT NULL,
    pod_node text NOT NULL,
    devices bytea NOT NULL,
    ended_at timestamp with time zone,
    changed xid8 DEFAULT pg_current_xact_id() NOT NULL
);
CREATE TABLE public.hardware (
    id bigint NOT NULL,
    is_accelerator boolean NOT NULL,
    node_type text NOT NULL,
    resource text NOT NULL,
    model text NOT NULL,
    classes text NOT NULL
);
CREATE TABLE public.hardware_rollups (
    hour timestamp with time zone NOT NULL,
    hardware bigint NOT NULL,
    capacity double precision NOT NULL,
    unknown double precision NOT NULL,
    silent double precision NOT NULL,
    finished_init double precision NOT NULL,
    misaligned double precision NOT NULL,
    prized double precision NOT NULL,
    usable double precision NOT NULL,
    numa_fragments double precision NOT NULL,
    stranded double precision NOT NULL,
    slivers double precision NOT NULL,
    remainders double precision NOT NULL,
    scattered double precision NOT NULL,
    unhealthy double precision NOT NULL,
    closed double precision NOT NULL
);
CREATE TABLE public.headroom_migrations (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.headroom_migrations ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.headroom_migrations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.history_20260131 (
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone DEFAULT NULL NOT NULL,
    digest bigint NOT NULL,
    epoch bigint,
    sequence bigint,
    heard_at timestamp with time zone,
    silent_at timestamp with time zone,
    millicpus bigint,
    memory_bytes bigint,
    numa_nodes integer[],
    devices text[],
    kind smallint NOT NULL,
    node text NOT NULL,
    namespace text,
    pod text,
    cpus text,
    body bytea NOT NULL
);
CREATE TABLE public.history_open (
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone DEFAULT 'infinity'::timestamp with time zone NOT NULL,
    digest bigint NOT NULL,
    epoch bigint,
    sequence bigint,
    heard_at timestamp with time zone,
    silent_at timestamp with time zone,
    millicpus bigint,
    memory_bytes bigint,
    numa_nodes integer[],
    devices text[],
    kind smallint NOT NULL,
    node text NOT NULL,
    namespace text,
    pod text,
    cpus text,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0');
CREATE TABLE public.history_progress (
    only_row boolean DEFAULT true NOT NULL,
    rolled_until timestamp with time zone DEFAULT now() NOT NULL,
    group_labels text[] DEFAULT '{}'::text[] NOT NULL,
    watched_at timestamp with time zone,
    CONSTRAINT history_progress_only_row_check CHECK (only_row)
);
CREATE TABLE public.hold_clock (
    only_row boolean DEFAULT true NOT NULL,
    checked_at timestamp with time zone DEFAULT now() NOT NULL,
    previous_checked_at timestamp with time zone DEFAULT now() NOT NULL,
    long_gaps bigint DEFAULT 0 NOT NULL,
    server_started_at timestamp with time zone,
    server_changed boolean DEFAULT false NOT NULL,
    CONSTRAINT hold_clock_only_row_check CHECK (only_row)
)
WITH (fillfactor='10');
CREATE TABLE public.holds (
    serial bigint NOT NULL,
    id text NOT NULL,
    owner text NOT NULL,
    idempotency_key text,
    digest bytea,
    state text DEFAULT 'active'::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    ttl interval NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    pods integer NOT NULL,
    nodes text[] NOT NULL,
    plan bytea NOT NULL,
    advice bytea,
    done jsonb DEFAULT '{}'::jsonb NOT NULL,
    changed xid8 DEFAULT pg_current_xact_id() NOT NULL,
    created_by text DEFAULT ''::text NOT NULL,
    lost_places jsonb DEFAULT '{}'::jsonb NOT NULL
);
ALTER TABLE public.holds ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.holds_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.incidents (
    id bigint NOT NULL,
    kind text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    namespace text NOT NULL,
    pod text NOT NULL,
    uid text NOT NULL,
    workload text NOT NULL,
    node text NOT NULL,
    summary bytea NOT NULL,
    evidence bytea NOT NULL
);
ALTER TABLE public.incidents ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.incidents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW public.node_versions AS
 SELECT history.node,
    history.started_at,
    NULLIF(history.ended_at, 'infinity'::timestamp with time zone) AS ended_at,
        CASE history.kind
            WHEN 2 THEN 'exporter'::text
            ELSE 'cluster'::text
        END AS source
   FROM public.history
  WHERE (history.kind = ANY (ARRAY[2, 5]));
CREATE TABLE public.nodes (
    name text NOT NULL,
    epoch bigint NOT NULL,
    sequence bigint NOT NULL,
    generation bigint NOT NULL,
    whole_snapshot bytea NOT NULL,
    observed_at timestamp with time zone NOT NULL,
    last_seen timestamp with time zone NOT NULL,
    deleted_at timestamp with time zone,
    changed xid8 DEFAULT pg_current_xact_id() NOT NULL,
    digest bigint DEFAULT 0 NOT NULL,
    since timestamp with time zone,
    taken_over_at timestamp with time zone,
    contested boolean DEFAULT false NOT NULL,
    name_clash boolean DEFAULT false NOT NULL
)
WITH (fillfactor='70', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY public.nodes ALTER COLUMN whole_snapshot SET COMPRESSION lz4;
CREATE TABLE public.owner_rollups (
    hour timestamp with time zone NOT NULL,
    hardware bigint NOT NULL,
    allocated real NOT NULL,
    measured real NOT NULL,
    idle real NOT NULL,
    busy real NOT NULL,
    memory_measured real NOT NULL,
    byte_hours real NOT NULL,
    held real NOT NULL,
    namespace text NOT NULL,
    workload text NOT NULL,
    team_labels text NOT NULL
);
CREATE VIEW public.reporting_gaps AS
 SELECT history.node,
    history.silent_at AS started_at,
    history.ended_at
   FROM public.history
  WHERE ((history.kind = 1) AND (history.silent_at IS NOT NULL));
CREATE TABLE public.retention (
    only_row boolean DEFAULT true NOT NULL,
    detail interval DEFAULT '30 days'::interval NOT NULL,
    rollups interval DEFAULT '730 days'::interval NOT NULL,
    incidents interval DEFAULT '30 days'::interval NOT NULL,
    holds interval DEFAULT '1 day'::interval NOT NULL,
    bind_holds interval DEFAULT '00:10:00'::interval NOT NULL,
    group_labels text[],
    checked_at timestamp with time zone NOT NULL,
    dropped_before timestamp with time zone,
    CONSTRAINT retention_only_row_check CHECK (only_row)
);
CREATE TABLE public.rollups_202601 (
    hour timestamp with time zone NOT NULL,
    seconds real NOT NULL,
    peak real NOT NULL,
    capacity real NOT NULL,
    allocated real NOT NULL,
    unknown real NOT NULL,
    silent real NOT NULL,
    finished_init real NOT NULL,
    misaligned real NOT NULL,
    assessed real NOT NULL,
    usable real NOT NULL,
    numa_fragments real NOT NULL,
    stranded real NOT NULL,
    slivers real NOT NULL,
    remainders real NOT NULL,
    scattered real NOT NULL,
    unhealthy real NOT NULL,
    closed real NOT NULL,
    prized real NOT NULL,
    metered real NOT NULL,
    used real NOT NULL,
    idle_exclusive real NOT NULL,
    scope text NOT NULL,
    resource text NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.schema_compatibility (
    only_row boolean DEFAULT true NOT NULL,
    oldest_program bigint NOT NULL,
    CONSTRAINT schema_compatibility_only_row_check CHECK (only_row)
);
CREATE TABLE public.ui_sessions (
    digest bytea NOT NULL,
    token_digest bytea NOT NULL,
    sealed_token bytea,
    expires_at timestamp with time zone NOT NULL,
    database_identity bigint NOT NULL
);
CREATE TABLE public.usage (
    hour timestamp with time zone NOT NULL,
    node text NOT NULL,
    namespace text NOT NULL,
    seconds double precision NOT NULL,
    cpus double precision NOT NULL,
    idle_exclusive double precision NOT NULL,
    memory_bytes double precision NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.write_checks (
    only_row boolean DEFAULT true NOT NULL,
    count bigint DEFAULT 0 NOT NULL,
    CONSTRAINT write_checks_only_row_check CHECK (only_row)
);
ALTER TABLE ONLY public.history ATTACH PARTITION public.history_20260131 FOR VALUES FROM ('2026-01-31 00:00:00+00') TO ('2026-02-01 00:00:00+00');
ALTER TABLE ONLY public.history ATTACH PARTITION public.history_open FOR VALUES FROM ('9999-01-01 00:00:00+00') TO (MAXVALUE);
ALTER TABLE ONLY public.rollups ATTACH PARTITION public.rollups_202601 FOR VALUES FROM ('2026-01-01 00:00:00+00') TO ('2026-02-01 00:00:00+00');
INSERT INTO public.corrections VALUES ('2026-01-31 12:00:00+00', '2026-01-31 12:01:00+00');
INSERT INTO public.corrections VALUES ('2026-01-31 12:00:00+00', '2026-01-31 13:01:00+00');
INSERT INTO public.definitions VALUES ('ResourceClass', 'big', 1, '', '2026-01-31 12:00:00+00', '{"apiVersion":"headroom.dev/v1","kind":"ResourceClass","metadata":{"name":"big"},"spec":{"resourceSelector":[{"matchExpressions":[{"key":"memory","operator":"Gt","values":["40G"]}]}]}}');
INSERT INTO public.generations VALUES ('floor', 0, '734');
INSERT INTO public.generations VALUES ('node/n', 1, '745');
INSERT INTO public.headroom_migrations VALUES (1, 0, true, '2026-12-31 11:53:38.3988');
INSERT INTO public.headroom_migrations VALUES (2, 1, true, '2026-12-31 11:53:38.402401');
INSERT INTO public.headroom_migrations VALUES (3, 2, true, '2026-12-31 11:53:38.405591');
INSERT INTO public.headroom_migrations VALUES (4, 3, true, '2026-12-31 11:53:38.407367');
INSERT INTO public.headroom_migrations VALUES (5, 4, true, '2026-12-31 11:53:38.419512');
INSERT INTO public.headroom_migrations VALUES (6, 5, true, '2026-12-31 11:53:38.433296');
INSERT INTO public.headroom_migrations VALUES (7, 6, true, '2026-12-31 11:53:38.43485');
INSERT INTO public.headroom_migrations VALUES (8, 7, true, '2026-12-31 11:53:38.435666');
INSERT INTO public.headroom_migrations VALUES (9, 8, true, '2026-12-31 11:53:38.440247');
INSERT INTO public.headroom_migrations VALUES (10, 9, true, '2026-12-31 11:53:38.442281');
INSERT INTO public.headroom_migrations VALUES (11, 10, true, '2026-12-31 11:53:38.447017');
INSERT INTO public.headroom_migrations VALUES (12, 11, true, '2026-12-31 11:53:38.449674');
INSERT INTO public.headroom_migrations VALUES (13, 12, true, '2026-12-31 11:53:38.4504');
INSERT INTO public.history_20260131 VALUES ('2026-01-31 12:00:00+00', '2026-01-31 13:00:00+00', -561946809963154181, 1, 1, '2026-01-31 12:00:00+00', NULL, NULL, NULL, NULL, NULL, 1, 'n', NULL, NULL, NULL, '\x1804040402028080808008000000000000220e2207322d332c362d372a031201002a130a03302c341203312c352207322d332c362d373209302c322d342c362d376a03420167');
INSERT INTO public.history_20260131 VALUES ('2026-01-31 12:00:00+00', '2026-01-31 13:00:00+00', 2254864563219897747, NULL, NULL, NULL, NULL, 2000, 1073741824, '{0}', '{gpu0}', 3, 'n', 'ml', 'first', '1,5', '\x0a026d6c12056669727374220a47756172616e7465656452470a03617070100122051203312c352a110a066d656d6f72791080808080041a0100321f0a0e6e76696469612e636f6d2f6770751204677075301a04677075303201003a03312c352a080a036370751201322a0d0a066d656d6f727912033147692a130a0e6e76696469612e636f6d2f67707512013132080a03637075120132320d0a066d656d6f7279120331476932130a0e6e76696469612e636f6d2f677075120131');
INSERT INTO public.history_open VALUES ('2026-01-31 12:00:00+00', 'infinity', -8144367527725416710, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, 'n', NULL, NULL, NULL, '\x0a016e1a5d0a03302d372a131207302d312c342d351880808080202a020a152a1508011207322d332c362d371880808080202a02150a32091207302d312c342d35320b08011207322d332c362d374203302c344203312c354203322c364203332c37229d010a0776312e33342e3312380a0466696c65121073696e676c652d6e756d612d6e6f64651a09636f6e7461696e65722a067374617469633a065374617469634a03302c341a080a036370751201361a1a0a11657068656d6572616c2d73746f72616765120534303047691a0e0a066d656d6f72791204313547691a130a0e6e76696469612e636f6d2f6770751201321a0b0a04706f6473120331313038014a1412066d656d6f72791880808080202080808080044a10080112066d656d6f72791880808080207a00526d0a0e6e76696469612e636f6d2f6770751a046770753020012a0100320c303030303a30313a30302e30520b0a046770753010011a01004a0b0a046b696e6412036770754a160a0870636965526f6f74120a706369303030303a30304a100a0676656e646f7212066e7669646961526d0a0e6e76696469612e636f6d2f6770751a046770753120012a0101320c303030303a32313a30302e30520b0a046770753110011a01014a0b0a046b696e6412036770754a160a0870636965526f6f74120a706369303030303a32304a100a0676656e646f7212066e7669646961');
INSERT INTO public.history_open VALUES ('2026-01-31 13:00:00+00', 'infinity', 8183735900468783901, 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'n', NULL, NULL, NULL, '\x180402020404000000808080800800000022102207312c332c352c372a0508011201012a130a03302c341203322c362207312c332c352c373209302d312c332d352c376a03420167');
INSERT INTO public.history_open VALUES ('2026-01-31 13:00:00+00', 'infinity', 8229881427313056596, NULL, NULL, NULL, NULL, 2000, 1073741824, '{1}', '{gpu1}', 3, 'n', 'ml', 'second', '2,6', '\x0a026d6c12067365636f6e64220a47756172616e7465656452470a03617070100122051203322c362a110a066d656d6f72791080808080041a0101321f0a0e6e76696469612e636f6d2f6770751204677075311a04677075313201013a03322c362a080a036370751201322a0d0a066d656d6f727912033147692a130a0e6e76696469612e636f6d2f67707512013132080a03637075120132320d0a066d656d6f7279120331476932130a0e6e76696469612e636f6d2f677075120131');
INSERT INTO public.history_progress VALUES (true, '2026-12-31 11:53:38.419512+00', '{}', NULL);
INSERT INTO public.hold_clock VALUES (true, '2026-12-31 11:53:38.435666+00', '2026-12-31 11:53:38.435666+00', 0, NULL, false);
INSERT INTO public.holds OVERRIDING SYSTEM VALUE VALUES (1, 'held', 'me', NULL, NULL, 'active', '2026-12-31 11:53:38.473113+00', '00:00:00', '2026-12-31 11:53:38.473113+00', NULL, 1, '{n}', '\x7b227370656373223a5b224d68344b4132467763426f4943674e6a634855534154496144516f476257567462334a3545674d7852326b3d225d2c226d656d62657273223a5b7b226e6f6465223a226e222c226e616d65223a226e657874227d5d7d', '\x0801', '{}', '745', 'ann', '{}');
INSERT INTO public.incidents OVERRIDING SYSTEM VALUE VALUES (1, 'rejection', '2026-01-31 12:00:00+00', '', 'wide', '', '', '', '\x10011a0608c0ddf7cb062a0477696465', '\x6a020a007a030a016e');
INSERT INTO public.nodes VALUES ('n', 1, 2, 2, '\x', '0001-01-01 00:00:00+00', '2026-01-31 13:00:00+00', NULL, '743', -6581091720520589909, '2026-01-31 13:00:00+00', NULL, false, false);
INSERT INTO public.retention VALUES (true, '30 days', '730 days', '30 days', '1 day', '00:10:00', NULL, '2026-12-31 11:53:38.419512+00', NULL);
INSERT INTO public.rollups_202601 VALUES ('2026-01-31 12:00:00+00', 3600, 0, 6, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 'fleet', 'cpu', '');
INSERT INTO public.schema_compatibility VALUES (true, 12);
INSERT INTO public.write_checks VALUES (true, 0);
SELECT pg_catalog.setval('public.headroom_migrations_id_seq', 13, true);
SELECT pg_catalog.setval('public.holds_serial_seq', 1, true);
SELECT pg_catalog.setval('public.incidents_id_seq', 1, true);
ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (kind, name, revision);
ALTER TABLE ONLY public.demand_rollups
    ADD CONSTRAINT demand_rollups_pkey PRIMARY KEY (scope, hour, resource, name);
ALTER TABLE ONLY public.due_hours
    ADD CONSTRAINT due_hours_pkey PRIMARY KEY (hour);
ALTER TABLE ONLY public.generations
    ADD CONSTRAINT generations_pkey PRIMARY KEY (scope);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (hold_serial, member);
ALTER TABLE ONLY public.hardware
    ADD CONSTRAINT hardware_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.headroom_migrations
    ADD CONSTRAINT headroom_migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.history_progress
    ADD CONSTRAINT history_progress_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.hold_clock
    ADD CONSTRAINT hold_clock_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (serial);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_uid_kind_key UNIQUE (uid, kind);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.retention
    ADD CONSTRAINT retention_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (scope, resource, hour, name);
ALTER TABLE ONLY public.rollups_202601
    ADD CONSTRAINT rollups_202601_pkey PRIMARY KEY (scope, resource, hour, name);
ALTER TABLE ONLY public.schema_compatibility
    ADD CONSTRAINT schema_compatibility_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.ui_sessions
    ADD CONSTRAINT ui_sessions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (hour, node, namespace);
ALTER TABLE ONLY public.write_checks
    ADD CONSTRAINT write_checks_pkey PRIMARY KEY (only_row);
CREATE INDEX demand_rollups_hour_idx ON public.demand_rollups USING btree (hour);
CREATE INDEX device_periods_ended_at_idx ON public.device_periods USING btree (ended_at);
CREATE INDEX generations_changed_idx ON public.generations USING btree (changed);
CREATE INDEX grants_changed_idx ON public.grants USING btree (changed);
CREATE INDEX hardware_rollups_hour_idx ON public.hardware_rollups USING btree (hour);
CREATE INDEX history_node_started_at_idx ON ONLY public.history USING btree (node, started_at);
CREATE INDEX history_20260131_node_started_at_idx ON public.history_20260131 USING btree (node, started_at);
CREATE INDEX history_started_at_idx ON ONLY public.history USING btree (started_at);
CREATE INDEX history_20260131_started_at_idx ON public.history_20260131 USING btree (started_at);
CREATE INDEX history_open_node_started_at_idx ON public.history_open USING btree (node, started_at);
CREATE INDEX history_open_started_at_idx ON public.history_open USING btree (started_at);
CREATE UNIQUE INDEX holds_active_id ON public.holds USING btree (id) WHERE (ended_at IS NULL);
CREATE INDEX holds_changed_idx ON public.holds USING btree (changed);
CREATE INDEX holds_created_by_idx ON public.holds USING btree (created_by) WHERE (ended_at IS NULL);
CREATE INDEX holds_id_serial_idx ON public.holds USING btree (id, serial);
CREATE UNIQUE INDEX holds_key ON public.holds USING btree (owner, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX incidents_namespace_pod_idx ON public.incidents USING btree (namespace, pod);
CREATE INDEX incidents_namespace_split_part_idx ON public.incidents USING btree (namespace, split_part(workload, '/'::text, 2));
CREATE INDEX incidents_time_idx ON public.incidents USING btree ("time");
CREATE INDEX nodes_changed_idx ON public.nodes USING btree (changed);
CREATE INDEX owner_rollups_hour_idx ON public.owner_rollups USING btree (hour);
CREATE INDEX rollups_hour_idx ON ONLY public.rollups USING btree (hour);
CREATE INDEX rollups_202601_hour_idx ON public.rollups_202601 USING btree (hour);
ALTER INDEX public.history_node_started_at_idx ATTACH PARTITION public.history_20260131_node_started_at_idx;
ALTER INDEX public.history_started_at_idx ATTACH PARTITION public.history_20260131_started_at_idx;
ALTER INDEX public.history_node_started_at_idx ATTACH PARTITION public.history_open_node_started_at_idx;
ALTER INDEX public.history_started_at_idx ATTACH PARTITION public.history_open_started_at_idx;
ALTER INDEX public.rollups_hour_idx ATTACH PARTITION public.rollups_202601_hour_idx;
ALTER INDEX public.rollups_pkey ATTACH PARTITION public.rollups_202601_pkey;