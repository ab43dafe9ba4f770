-- The schema of millrace's queues. Run it once for each database, in one transaction.

DO $$
BEGIN
  -- CREATE SCHEMA IF NOT EXISTS would need the right to create one.
  IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'millrace') THEN
    CREATE SCHEMA millrace;
  END IF;
END $$;

CREATE FUNCTION millrace.schema_version() RETURNS integer LANGUAGE sql STABLE AS 'SELECT 1';

-- The first three have their key's turn. pass_turns relies on this order.
CREATE TYPE millrace.state AS ENUM (
  'in_flight',
  'ready',
  'delayed',    -- After a retry or a deferral.
  'blocked',    -- It waits for its key.
  'scheduled',  -- It waits for the delay of its push, and holds up no key.
  'dead');

-- No row refers to one of these, so that a push never waits for whoever creates it.
CREATE TABLE millrace.queues (
  name text COLLATE "C" PRIMARY KEY,
  revision bigint NOT NULL DEFAULT 0,  -- It rises with each change that workers must act on.
  paused boolean NOT NULL DEFAULT false,
  concurrency bigint,
  -- The rate as it was given, and as starts are booked. Times are in nanoseconds.
  rate_starts bigint,
  rate_per bigint,
  rate_burst bigint,
  spacing bigint,
  tolerance bigint
);

-- A row for each queue, with what it has used of its limits. Each exchange that changes it raises
-- `serial`, so that the index has the present version last, however many old ones are left.
CREATE TABLE millrace.usage (
  queue text COLLATE "C",
  serial bigint DEFAULT 0,
  in_flight bigint,  -- NULL if it has to be counted.
  earned_at bigint NOT NULL DEFAULT 0,  -- When the starts booked so far will have been earned.
  PRIMARY KEY (queue, serial)
);

-- A row for each queue, with what its workers have settled. `serial` rises as in `usage`.
CREATE TABLE millrace.totals (
  queue text COLLATE "C",
  serial bigint DEFAULT 0,
  done bigint NOT NULL DEFAULT 0,
  failed bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (queue, serial)
);

CREATE TABLE millrace.workers (
  id bigint PRIMARY KEY,
  queue text COLLATE "C" NOT NULL,
  host text NOT NULL,
  process bigint NOT NULL,
  started timestamptz NOT NULL,
  session bigint NOT NULL,  -- The advisory lock that its present connection holds.
  server_started timestamptz NOT NULL,
  expires timestamptz NOT NULL,
  missed timestamptz  -- When another worker first found it absent.
);

CREATE TABLE millrace.messages (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  rank bigint NOT NULL,  -- Minus the priority, so that the order of claims is (rank, id).
  pushed timestamptz NOT NULL,
  available timestamptz NOT NULL,  -- The end of its push's delay.
  state millrace.state NOT NULL,
  attempt integer NOT NULL DEFAULT 1,
  deferrals integer NOT NULL DEFAULT 0,
  suspicion smallint NOT NULL DEFAULT 0,  -- 1: its worker died. 2: it was running alone then.
  isolated boolean NOT NULL DEFAULT false,
  cancelled boolean NOT NULL DEFAULT false,
  ready_xid xid8,  -- While it is ready, the transaction that made it so.
  due timestamptz,  -- While it is delayed or scheduled.
  worker bigint,  -- These three, while it is in flight.
  exchange bigint,
  started timestamptz,
  queue text COLLATE "C" NOT NULL,
  key bytea,
  unique_value bytea,
  error bytea,
  headers bytea NOT NULL,  -- Names and values in turn, each as a netstring.
  body bytea NOT NULL
);

-- No two of these give the same order, so a query's ORDER BY chooses its index. Each is partial, so
-- that none can stand in for the primary key.
CREATE INDEX messages_by_rank ON millrace.messages (queue, rank, id) WHERE state = 'ready';
CREATE INDEX messages_by_xid ON millrace.messages (queue, ready_xid, rank, id)
  WHERE state = 'ready';
CREATE INDEX messages_by_state ON millrace.messages (queue, state DESC, id) WHERE queue IS NOT NULL;
CREATE INDEX messages_by_key ON millrace.messages (queue, key, state, id) WHERE key IS NOT NULL;
CREATE INDEX messages_by_due ON millrace.messages (queue, due) WHERE due IS NOT NULL;
CREATE INDEX messages_cancelled ON millrace.messages (worker) WHERE cancelled;
CREATE UNIQUE INDEX messages_unique ON millrace.messages (queue, unique_value)
  WHERE unique_value IS NOT NULL AND state <> 'dead';

-- What a push leaves to a worker: a key in which perhaps no message has the turn, or a delay that
-- may have ended before its commit.
CREATE TABLE millrace.arrivals (
  xid xid8 NOT NULL,
  first_id bigint,  -- Of the key's.
  first_due timestamptz,
  queue text COLLATE "C" NOT NULL,
  key bytea
);
CREATE INDEX arrivals_by_xid ON millrace.arrivals (queue, xid);
-- Without this, a publication FOR ALL TABLES would forbid deletes.
ALTER TABLE millrace.arrivals REPLICA IDENTITY FULL;

-- No active message of a key is older than its floor, unless its arrival has yet to be admitted.
-- A floor only saves work: a key may have none.
CREATE TABLE millrace.floors (
  queue text COLLATE "C",
  slot integer,
  id bigint,
  key bytea NOT NULL,
  PRIMARY KEY (queue, slot, id)
);

-- A queue's messages in one state, oldest first. An equality would let the planner walk the
-- primary key.
CREATE FUNCTION millrace.in_state(queue_name text, wanted millrace.state, after bigint = 0)
RETURNS SETOF millrace.messages LANGUAGE sql STABLE AS $$
  SELECT * FROM millrace.messages
  WHERE queue = queue_name AND state BETWEEN wanted AND wanted AND id > after
  ORDER BY state DESC, id
$$;

-- The messages whose delay ends by `moment`, and after `after` if that is given, earliest first.
CREATE FUNCTION millrace.fallen_due(queue_name text, after timestamptz, moment timestamptz)
RETURNS SETOF millrace.messages LANGUAGE sql STABLE AS $$
  SELECT * FROM millrace.messages
  WHERE queue = queue_name AND due > coalesce(after, '-infinity') AND due <= moment
  ORDER BY due
$$;

-- The ranges of the transactions that can be seen now and could not in `seen`; all, if it is NULL.
CREATE FUNCTION millrace.unseen(seen pg_snapshot)
RETURNS TABLE (first xid8, last xid8) LANGUAGE sql STABLE AS $$
  SELECT ended, ended FROM pg_snapshot_xip(seen) AS ended
    WHERE pg_visible_in_snapshot(ended, pg_current_snapshot())
  UNION ALL SELECT coalesce(pg_snapshot_xmax(seen), '0'),
    CASE WHEN seen IS NULL THEN '9223372036854775807'  -- A restored row's may be in the future.
         ELSE (pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1)::text::xid8 END
  UNION ALL SELECT pg_current_xact_id_if_assigned(), pg_current_xact_id_if_assigned()
    WHERE pg_current_xact_id_if_assigned() >= pg_snapshot_xmax(pg_current_snapshot())
$$;

CREATE FUNCTION millrace.nanoseconds() RETURNS bigint LANGUAGE sql AS $$
  SELECT (extract(epoch FROM clock_timestamp()) * 1000000000)::bigint
$$;

-- Whatever changes a message's state holds this advisory lock until it commits, and a push never
-- does. It is shared only among exchanges that just claim and acknowledge, with no key or limit.
CREATE FUNCTION millrace.queue_lock(queue_name text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended('millrace queue ' || queue_name, 0)
$$;

CREATE FUNCTION millrace.lock_queue(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- Each later statement must see what the lock's last holder did.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'millrace needs default_transaction_isolation to be read committed for this role'
      USING ERRCODE = 'feature_not_supported';
  END IF;
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;
  PERFORM pg_advisory_xact_lock(millrace.queue_lock(queue_name));
END $$;

-- Workers that want a notification of the next push share this lock. It names their channel too.
CREATE FUNCTION millrace.wake_lock(queue_name text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended('millrace wake ' || queue_name, 0)
$$;
