-- A database of schema version 1, from pg_dump --inserts. Once that is released, this never changes.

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

CREATE SCHEMA millrace;

CREATE TYPE millrace.batch AS (
	ids bigint[],
	ranks bigint[],
	attempts integer[],
	deferrals integer[],
	suspicions smallint[],
	keys bytea[],
	body_sizes integer[],
	bodies bytea[],
	header_sizes integer[],
	headers bytea[]
);

CREATE TYPE millrace.booking AS (
	made_at bigint,
	earliest bigint,
	first bigint,
	spacing bigint,
	starts bigint
);

CREATE TYPE millrace.place AS (
	rank bigint,
	id bigint
);

CREATE TYPE millrace.claim_cursor AS (
	seen pg_snapshot,
	rank bigint,
	id bigint,
	behind millrace.place[]
);

CREATE TYPE millrace.description AS (
	id bigint,
	state text,
	attempt integer,
	key bytea,
	priority bigint,
	unique_value bytea,
	headers bytea,
	body bytea,
	waits_for_key boolean,
	cancelled boolean,
	pushed timestamp with time zone,
	started timestamp with time zone,
	due timestamp with time zone,
	error bytea,
	worker bigint,
	body_size integer
);

CREATE TYPE millrace.message_group AS (
	name bytea,
	messages bigint,
	first_id bigint
);

CREATE TYPE millrace.outcome AS ENUM (
    'retry',
    'defer',
    'give_back',
    'dead_letter',
    'worker_died'
);

CREATE TYPE millrace.state AS ENUM (
    'in_flight',
    'ready',
    'delayed',
    'blocked',
    'scheduled',
    'dead'
);

CREATE FUNCTION millrace.activate(queue_name text, message_id bigint, its_key bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF its_key IS NOT NULL THEN
    PERFORM millrace.take_turn_back(queue_name, its_key, message_id);
    PERFORM millrace.drop_floors_above(queue_name, ARRAY[its_key], ARRAY[message_id]);
  END IF;
  UPDATE millrace.messages SET
    state = CASE WHEN key IS NULL THEN 'ready'::millrace.state ELSE 'blocked' END,
    ready_xid = CASE WHEN key IS NULL THEN pg_current_xact_id() END,
    due = NULL, attempt = 1, suspicion = 0, error = NULL
  WHERE id = message_id;
  IF its_key IS NOT NULL THEN
    PERFORM millrace.pass_turns(queue_name, ARRAY[its_key]);
  END IF;
END $$;

CREATE FUNCTION millrace.add_messages(version integer, queue_name text, bodies bytea[], header_sets bytea[], keys bytea[], priorities integer[], delays interval[], times timestamp with time zone[], unique_values bytea[]) RETURNS bigint[]
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
  moment timestamptz := clock_timestamp();
  this_xid xid8 := pg_current_xact_id();
  wake bigint := millrace.wake_lock(queue_name);
  ids bigint[];
  keys_added bytea[];
  earliest timestamptz;
BEGIN
  IF version <> millrace.schema_version() THEN
    RAISE 'the schema millrace has version %, and this program knows only version %',
      millrace.schema_version(), version USING ERRCODE = 'feature_not_supported';
  END IF;

  WITH added AS (
    INSERT INTO millrace.messages
      (queue, body, headers, key, unique_value, rank, pushed, available, state, due, ready_xid)
    SELECT queue_name, body, headers, nullif(key, ''), nullif(unique_value, ''),
      -priority::bigint, moment, available, state,
      CASE state WHEN 'scheduled' THEN available END, CASE state WHEN 'ready' THEN this_xid END
    FROM unnest(bodies, header_sets, keys, priorities, delays, times, unique_values)
        AS given (body, headers, key, priority, delay, at, unique_value),
      LATERAL (SELECT greatest(moment, moment + delay, at) AS available) AS timing,
      LATERAL (SELECT CASE WHEN available > moment THEN 'scheduled'::millrace.state
                           WHEN key <> '' THEN 'blocked' ELSE 'ready' END AS state) AS entry
    ON CONFLICT (queue, unique_value) WHERE unique_value IS NOT NULL AND state <> 'dead' DO NOTHING
    RETURNING id, key, state, due)
  SELECT coalesce(array_agg(id), '{}'), array_agg(CASE state WHEN 'blocked' THEN key END), min(due)
  INTO ids, keys_added, earliest FROM added;

  IF array_remove(keys_added, NULL) <> '{}' THEN
    INSERT INTO millrace.arrivals (xid, first_id, queue, key)
    SELECT this_xid, min(id), queue_name, key FROM unnest(ids, keys_added) AS added (id, key)
    WHERE key IS NOT NULL GROUP BY key;
  END IF;
  IF earliest IS NOT NULL THEN
    INSERT INTO millrace.arrivals (xid, first_due, queue) VALUES (this_xid, earliest, queue_name);
  END IF;

  -- Commits that notify take turns, across the whole server, so only a waiting worker gets one.
  IF ids <> '{}' AND NOT (pg_try_advisory_lock(wake) AND pg_advisory_unlock(wake)) THEN
    PERFORM pg_notify('millrace ' || wake, '');
  END IF;
  RETURN ids;
END $$;

CREATE FUNCTION millrace.add_to_totals(queue_name text, more_done bigint, more_failed bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  latest bigint;
BEGIN
  SET LOCAL synchronous_commit = off;
  PERFORM pg_advisory_xact_lock(hashtextextended('millrace totals ' || queue_name, 0));
  latest := (millrace.totals_of(queue_name)).serial;
  UPDATE millrace.totals
  SET serial = serial + 1, done = done + more_done, failed = failed + more_failed
  WHERE queue = queue_name AND serial = latest;
END $$;

CREATE FUNCTION millrace.admit_arrivals(queue_name text, admitted pg_snapshot, OUT has_more boolean, OUT earliest_due timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
  most CONSTANT bigint := 4096;
  keys bytea[];
  first_ids bigint[];
BEGIN
  WITH gone AS (
    DELETE FROM millrace.arrivals WHERE ctid = ANY (ARRAY(
      SELECT version FROM millrace.arrivals_since(queue_name, admitted) LIMIT most))
    RETURNING key, first_id, first_due)
  SELECT array_agg(key), array_agg(first_id), sum(pushes) = most, min(first_due)
  INTO keys, first_ids, has_more, earliest_due FROM (
    SELECT key, min(first_id) AS first_id, min(first_due) AS first_due, count(*) AS pushes
    FROM gone GROUP BY key) AS each;
  PERFORM millrace.drop_floors_above(queue_name, keys, first_ids);
  PERFORM millrace.pass_turns_from_floors(
    queue_name, keys, '{in_flight, ready, delayed, blocked}', admitted);
END $$;

CREATE FUNCTION millrace.arrivals_since(queue_name text, seen pg_snapshot) RETURNS TABLE(version tid, first_id bigint)
    LANGUAGE sql STABLE
    AS $$
  SELECT news.* FROM millrace.unseen(seen), LATERAL (
    SELECT ctid, first_id FROM millrace.arrivals
    WHERE queue = queue_name AND xid BETWEEN first AND last ORDER BY xid) AS news
$$;

CREATE FUNCTION millrace.claim(queue_name text, holder bigint, exchange_number bigint, room bigint, bytes bigint, body_limit bigint, INOUT c millrace.claim_cursor, OUT batch millrace.batch) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
  seen pg_snapshot;
  behind millrace.place[];
  versions tid[];
  last bigint[];  -- The rank and id of the last one taken.
  is_exhausted boolean;
BEGIN
  -- Only one that was behind already can come twice.
  SELECT pg_current_snapshot(), ARRAY(
    SELECT DISTINCT ON (rank, id) ROW(rank, id)::millrace.place FROM (
      SELECT * FROM unnest(c.behind)
      UNION ALL SELECT news.* FROM millrace.unseen(c.seen) AS xids, LATERAL (
        SELECT rank, id FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND ready_xid BETWEEN xids.first AND xids.last
          AND (rank, id) < (c.rank, c.id)
        ORDER BY ready_xid) AS news
      ORDER BY rank, id LIMIT room + 257 + cardinality(c.behind)) AS places
    ORDER BY rank, id)
  INTO seen, behind;
  IF c.seen IS NULL THEN
    c := ROW(seen, -2147483648, 0, '{}');  -- Before every priority.
  ELSIF cardinality(behind) > room + 256 THEN  -- They are too many to carry, so go back to them.
    c := ROW(seen, (behind[1]).rank, (behind[1]).id, '{}');
    behind := '{}';
  END IF;

  SELECT array_agg(ctid) FILTER (WHERE fits), max(ARRAY[rank, id]) FILTER (WHERE fits),
    count(*) < room AND coalesce(bool_and(fits), true)
  INTO versions, last, is_exhausted FROM (
    SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < bytes AS fits FROM (
      SELECT still_ready.* FROM unnest(behind) AS known, LATERAL (
        SELECT ctid, rank, id, millrace.delivered_size(body, headers, body_limit) AS size
        FROM millrace.messages WHERE id = known.id AND ready_xid IS NOT NULL
        FOR UPDATE SKIP LOCKED) AS still_ready
      UNION ALL SELECT * FROM (
        SELECT ctid, rank, id, millrace.delivered_size(body, headers, body_limit)
        FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND (rank, id) >= (c.rank, c.id)
        ORDER BY rank, id FOR UPDATE SKIP LOCKED) AS ahead
      LIMIT room) AS first) AS weighed;

  IF is_exhausted THEN
    c := ROW(seen, 2147483649, 0, '{}');  -- Past every priority.
  ELSIF last >= ARRAY[c.rank, c.id] THEN
    c := ROW(seen, last[1], last[2] + 1, '{}');
  ELSE
    c := ROW(seen, c.rank, c.id,
      behind[array_position(behind, ROW(last[1], last[2])::millrace.place) + 1:]);
  END IF;

  IF versions IS NOT NULL THEN
    WITH lent AS (
      UPDATE millrace.messages SET state = 'in_flight', ready_xid = NULL, worker = holder,
        exchange = exchange_number, started = statement_timestamp()
      WHERE ctid = ANY (versions)
      RETURNING id, rank, attempt, deferrals, suspicion, key, body, headers)
    SELECT array_agg(id), array_agg(rank), array_agg(attempt), array_agg(deferrals),
      array_agg(suspicion), array_agg(key),
      array_agg(length(body)), array_agg(CASE WHEN length(body) <= body_limit THEN body END),
      array_agg(length(headers)), array_agg(CASE WHEN length(headers) <= 1048576 THEN headers END)
    INTO batch FROM lent;
  END IF;
END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE millrace.queues (
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint DEFAULT 0 NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    concurrency bigint,
    rate_starts bigint,
    rate_per bigint,
    rate_burst bigint,
    spacing bigint,
    tolerance bigint
);

CREATE FUNCTION millrace.claim_within_limits(rules millrace.queues, ended bigint, recount boolean, lead bigint, horizon bigint, holder bigint, exchange_number bigint, room bigint, bytes bigint, body_limit bigint, INOUT c millrace.claim_cursor, OUT batch millrace.batch, OUT booking millrace.booking) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
  used millrace.usage := millrace.usage_of(rules.name);
  held bigint;
  taken record;
  lent bigint := 0;
BEGIN
  IF rules.concurrency IS NOT NULL THEN
    held := coalesce(CASE WHEN NOT recount THEN used.in_flight - ended END,
                     millrace.count_in_flight(rules.name));
  END IF;
  booking := millrace.free_starts(rules, used.earned_at, lead, horizon);
  room := least(room, rules.concurrency - held, booking.starts);
  IF room > 0 THEN
    taken := millrace.claim(rules.name, holder, exchange_number, room, bytes, body_limit, c);
    c := taken.c;
    batch := taken.batch;
    lent := coalesce(cardinality(batch.ids), 0);
  END IF;
  IF lent > 0 OR held IS DISTINCT FROM used.in_flight THEN
    UPDATE millrace.usage SET serial = serial + 1, in_flight = held + lent,
      earned_at =
        coalesce(booking.first + rules.tolerance + nullif(lent, 0) * rules.spacing, earned_at)
    WHERE queue = rules.name AND serial = used.serial;
  END IF;
END $$;

CREATE FUNCTION millrace.clear_dead(queue_name text, retrying boolean, after bigint, last bigint, OUT reached bigint, OUT seen bigint, OUT cleared bigint) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  ids bigint[];
  deadline timestamptz;
BEGIN
  PERFORM millrace.lock_queue(queue_name);
  deadline := clock_timestamp() + interval '50 milliseconds';
  ids := ARRAY(SELECT id FROM millrace.in_state(queue_name, 'dead', after) WHERE id <= last
               LIMIT 1024);
  seen := 0;
  cleared := 0;
  FOREACH reached IN ARRAY ids LOOP
    seen := seen + 1;
    IF retrying THEN
      cleared := cleared + (millrace.revive(queue_name, reached) IS NULL)::int;
    ELSE
      DELETE FROM millrace.messages WHERE id = reached;
      cleared := cleared + 1;
    END IF;
    EXIT WHEN clock_timestamp() > deadline;
  END LOOP;
END $$;

CREATE FUNCTION millrace.commonest_reasons(queue_name text, size integer, most bigint) RETURNS SETOF millrace.message_group
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
BEGIN
  RETURN QUERY
    SELECT millrace.reason_summary(error, size), count(*), min(id)
    FROM millrace.in_state(queue_name, 'dead') GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT most;
END $$;

CREATE FUNCTION millrace.count_in_flight(queue_name text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN (SELECT count(*) FROM millrace.in_state(queue_name, 'in_flight'));
END $$;

CREATE FUNCTION millrace.counts(queue_name text, OUT ready bigint, OUT in_flight bigint, OUT delayed bigint, OUT dead bigint) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  moment timestamptz := clock_timestamp();
BEGIN
  SELECT active.messages + overdue.messages + loans.orphaned, loans.held,
    waiting.messages - overdue.messages, letters.messages
  INTO ready, in_flight, delayed, dead FROM
    (SELECT count(*) AS messages FROM millrace.messages
     WHERE queue = queue_name AND state IN ('ready', 'blocked')) AS active,
    (SELECT count(*) AS messages FROM millrace.messages
     WHERE queue = queue_name AND state IN ('delayed', 'scheduled')) AS waiting,
    (SELECT count(*) AS messages FROM millrace.messages
     WHERE queue = queue_name AND state = 'dead') AS letters,
    (SELECT count(*) AS messages FROM millrace.fallen_due(queue_name, NULL, moment))
      AS overdue,
    (SELECT count(*) FILTER (WHERE worker = ANY (live)) AS held,
       count(*) FILTER (WHERE worker <> ALL (live) AND NOT cancelled) AS orphaned
     FROM millrace.in_state(queue_name, 'in_flight')) AS loans;
END $$;

CREATE FUNCTION millrace.delivered_size(body bytea, headers bytea, body_limit bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT CASE WHEN length(body) <= body_limit THEN length(body) ELSE 0 END + length(headers)
$$;

CREATE FUNCTION millrace.describe(queue_name text, ids bigint[], body_limit bigint, bytes bigint) RETURNS SETOF millrace.description
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  moment timestamptz := clock_timestamp();
  m millrace.messages;
  shown text;
  body_size integer;
BEGIN
  FOR m IN SELECT * FROM millrace.messages WHERE id = ANY (ids) ORDER BY id LOOP
    shown := millrace.shown_state(m.state, m.due, m.worker, m.cancelled, live, moment);
    CONTINUE WHEN shown IS NULL OR m.queue <> queue_name;
    IF m.state = 'in_flight' AND shown = 'ready' THEN
      m.attempt := m.attempt + (NOT m.isolated AND m.suspicion <> 2)::int;
      m.error := 'its worker died';
      m.worker := NULL;
      m.started := NULL;
    END IF;
    body_size := length(m.body);
    IF body_size > body_limit THEN
      m.body := substring(m.body FOR body_limit::integer);
    END IF;
    RETURN NEXT ROW(m.id, shown, m.attempt, m.key, -m.rank, m.unique_value, m.headers, m.body,
      m.state = 'blocked' AND millrace.waits_for_key(queue_name, m.id, m.key), m.cancelled,
      m.pushed, m.started, CASE shown WHEN 'delayed' THEN m.due END, m.error, m.worker,
      body_size);
    bytes := bytes - length(m.body) - length(m.headers) - coalesce(length(m.error), 0);
    EXIT WHEN bytes <= 0;
  END LOOP;
END $$;

CREATE FUNCTION millrace.drop_floors_above(queue_name text, keys bytea[], ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  DELETE FROM millrace.floors WHERE ctid = ANY (ARRAY(
    SELECT floor.version FROM unnest(keys, ids) AS active (key, id),
      millrace.floor_in_slot(queue_name, active.key) AS floor
    WHERE floor.key = active.key AND floor.id > active.id));
END $$;

CREATE FUNCTION millrace.encode_headers(headers jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE
    AS $_$
BEGIN
  IF jsonb_typeof(headers) <> 'object' OR headers @? 'strict $.* ? (@.type() != "string")' THEN
    RAISE 'millrace: the headers must be a JSON object whose values are strings'
      USING ERRCODE = 'invalid_parameter_value';
  END IF;
  RETURN (
    SELECT coalesce(string_agg(convert_to(
      format('%s:%s,%s:%s,', length(convert_to(key, 'UTF8')), key,
                             length(convert_to(value, 'UTF8')), value), 'UTF8'), ''), '')
    FROM jsonb_each_text(headers));
END $_$;

CREATE FUNCTION millrace.end_loan(queue_name text, holder bigint, message_id bigint, outcome millrace.outcome, delay interval, reason bytea) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
  loan record;
  next millrace.state := CASE WHEN outcome IN ('retry', 'defer') THEN 'delayed'
                              WHEN outcome = 'dead_letter' THEN 'dead' ELSE 'ready' END;
BEGIN
  SELECT key, cancelled, isolated OR suspicion = 2 AS is_poison INTO loan
  FROM millrace.messages WHERE id = message_id AND worker = holder;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF loan.cancelled THEN
    PERFORM millrace.remove(queue_name, ARRAY[message_id]);
    RETURN true;
  END IF;

  UPDATE millrace.messages SET
    state = next, worker = NULL, exchange = NULL, started = NULL, isolated = false,
    ready_xid = CASE next WHEN 'ready' THEN pg_current_xact_id() END,
    due = CASE next WHEN 'delayed' THEN clock_timestamp() + delay END,
    -- A poison message never runs again, so it keeps the number of its last attempt.
    attempt = attempt + (outcome = 'retry' OR outcome = 'worker_died' AND NOT loan.is_poison)::int,
    deferrals = CASE outcome WHEN 'defer' THEN deferrals + 1 WHEN 'dead_letter' THEN 0
                             ELSE deferrals END,
    suspicion = CASE outcome WHEN 'worker_died' THEN 1 + loan.is_poison::int
                             WHEN 'give_back' THEN suspicion ELSE 0 END,
    error = CASE outcome WHEN 'give_back' THEN error ELSE reason END
  WHERE id = message_id;
  IF next = 'dead' AND loan.key IS NOT NULL THEN
    PERFORM millrace.pass_turns(queue_name, ARRAY[loan.key]);
  END IF;
  RETURN true;
END $$;

CREATE FUNCTION millrace.evict_absent(queue_name text, observer bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  cutoff timestamptz := clock_timestamp() - interval '1 second';
BEGIN
  IF NOT EXISTS (
    SELECT FROM millrace.workers AS other WHERE queue = queue_name AND id <> observer
      AND coalesce(missed <= cutoff, millrace.is_absent(other))) THEN
    RETURN 0;
  END IF;
  PERFORM millrace.lock_queue(queue_name);
  UPDATE millrace.workers AS other SET missed = clock_timestamp()
  WHERE queue = queue_name AND id <> observer AND missed IS NULL AND millrace.is_absent(other);
  DELETE FROM millrace.workers WHERE queue = queue_name AND id <> observer AND missed <= cutoff;
  RETURN CASE WHEN FOUND THEN millrace.recover(queue_name) ELSE 0 END;
END $$;

CREATE PROCEDURE millrace.exchange(IN queue_name text, IN holder bigint, IN its_session bigint, IN exchange_number bigint, IN exclusive boolean, IN acknowledged bigint[], IN ids bigint[], IN outcomes text[], IN delays interval[], IN reasons bytea[], IN room bigint, IN bytes bigint, IN body_limit bigint, IN lead bigint, IN horizon bigint, INOUT claims millrace.claim_cursor, INOUT admitted pg_snapshot, INOUT released timestamp with time zone, OUT last_revision bigint, OUT limited boolean, OUT has_more boolean, OUT began timestamp with time zone, OUT finished timestamp with time zone, OUT booking millrace.booking, OUT batch millrace.batch)
    LANGUAGE plpgsql
    AS $$
DECLARE
  is_paused boolean;
  seen pg_snapshot;
  has_arrivals boolean;
  has_due boolean;
  due_by timestamptz;
  keys bytea[];
  ended bigint;
  arrived record;
  allowed record;
  taken record;
BEGIN
  LOOP
    PERFORM CASE WHEN exclusive THEN pg_advisory_xact_lock(millrace.queue_lock(queue_name))
                 ELSE pg_advisory_xact_lock_shared(millrace.queue_lock(queue_name)) END;
    began := clock_timestamp();
    SELECT revision, concurrency IS NOT NULL OR spacing IS NOT NULL, paused, pg_current_snapshot(),
      EXISTS (SELECT FROM millrace.arrivals_since(queue_name, admitted)), began,
      EXISTS (SELECT FROM millrace.fallen_due(queue_name, released, began))
    INTO last_revision, limited, is_paused, seen, has_arrivals, due_by, has_due FROM millrace.queues
    WHERE name = queue_name
      AND its_session = (SELECT session FROM millrace.workers WHERE id = holder);
    IF NOT FOUND THEN
      RAISE 'the other workers have taken this one for dead' USING ERRCODE = 'connection_exception';
    END IF;
    EXIT WHEN exclusive OR NOT (limited OR has_arrivals OR has_due OR ids <> '{}');
    COMMIT;
    exclusive := true;
  END LOOP;

  WITH done AS (
    DELETE FROM millrace.messages WHERE id = ANY (acknowledged) AND worker = holder RETURNING key)
  SELECT array_agg(key) FILTER (WHERE key IS NOT NULL), count(*) INTO keys, ended FROM done;

  IF exclusive THEN
    IF keys IS NOT NULL THEN
      PERFORM millrace.pass_turns_from_floors(queue_name, keys, '{blocked}', admitted);
    END IF;
    FOR i IN 1 .. cardinality(ids) LOOP
      ended := ended + millrace.end_loan(
        queue_name, holder, ids[i], outcomes[i]::millrace.outcome, delays[i], reasons[i])::int;
      due_by := clock_timestamp();  -- A retry may have had no delay.
    END LOOP;
    IF has_arrivals THEN
      arrived := millrace.admit_arrivals(queue_name, admitted);
      IF arrived.has_more THEN  -- Claims go on, or a long push would hold up all other work.
        has_more := true;
        seen := admitted;
      END IF;
      IF arrived.earliest_due <= released THEN
        released := arrived.earliest_due - interval '1 microsecond';
        has_due := true;
      END IF;
    END IF;
    IF (has_due OR ids <> '{}') AND NOT millrace.release_due(queue_name, released, due_by) THEN
      has_more := true;
      room := 0;  -- One that is left may be the most urgent, or first in its key.
      due_by := NULL;
    END IF;
  END IF;

  IF limited THEN
    allowed := millrace.claim_within_limits(
      (SELECT queues FROM millrace.queues WHERE name = queue_name), ended, released IS NULL, lead,
      horizon, holder, exchange_number, CASE WHEN is_paused THEN 0 ELSE room END, bytes, body_limit,
      claims);
    claims := allowed.c;
    batch := allowed.batch;
    booking := allowed.booking;
  ELSIF room > 0 AND NOT is_paused THEN
    taken := millrace.claim(queue_name, holder, exchange_number, room, bytes, body_limit, claims);
    claims := taken.c;
    batch := taken.batch;
  END IF;
  admitted := seen;
  released := coalesce(due_by - interval '1 second', released);  -- A commit takes time to be seen.
  finished := clock_timestamp();
  COMMIT;
END $$;

CREATE TABLE millrace.messages (
    id bigint NOT NULL,
    rank bigint NOT NULL,
    pushed timestamp with time zone NOT NULL,
    available timestamp with time zone NOT NULL,
    state millrace.state NOT NULL,
    attempt integer DEFAULT 1 NOT NULL,
    deferrals integer DEFAULT 0 NOT NULL,
    suspicion smallint DEFAULT 0 NOT NULL,
    isolated boolean DEFAULT false NOT NULL,
    cancelled boolean DEFAULT false NOT NULL,
    ready_xid xid8,
    due timestamp with time zone,
    worker bigint,
    exchange bigint,
    started timestamp with time zone,
    queue text NOT NULL COLLATE pg_catalog."C",
    key bytea,
    unique_value bytea,
    error bytea,
    headers bytea NOT NULL,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='1000', autovacuum_vacuum_cost_limit='4000');

CREATE FUNCTION millrace.fallen_due(queue_name text, after timestamp with time zone, moment timestamp with time zone) RETURNS SETOF millrace.messages
    LANGUAGE sql STABLE
    AS $$
  SELECT * FROM millrace.messages
  WHERE queue = queue_name AND due > coalesce(after, '-infinity') AND due <= moment
  ORDER BY due
$$;

CREATE FUNCTION millrace.find_dead(queue_name text, size integer, summary bytea, after bigint, most bigint, OUT ids bigint[], OUT reached bigint) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  unread integer := 4096;
  letter record;
BEGIN
  ids := '{}';
  reached := after;
  FOR letter IN
    SELECT id, millrace.reason_summary(error, size) = summary AS is_wanted
    FROM millrace.in_state(queue_name, 'dead', after)
  LOOP
    IF unread = 0 OR cardinality(ids) = most THEN
      RETURN;
    ELSIF letter.is_wanted THEN
      ids := ids || letter.id;
    END IF;
    reached := letter.id;
    unread := unread - 1;
  END LOOP;
  reached := NULL;
END $$;

CREATE FUNCTION millrace.floor_in_slot(queue_name text, its_key bytea) RETURNS TABLE(version tid, key bytea, id bigint)
    LANGUAGE sql STABLE
    AS $$
  SELECT ctid, key, id FROM millrace.floors
  WHERE queue = queue_name AND slot = millrace.slot_of(its_key) ORDER BY id DESC LIMIT 1
$$;

CREATE FUNCTION millrace.free_starts(rules millrace.queues, earned_at bigint, lead bigint, horizon bigint) RETURNS millrace.booking
    LANGUAGE plpgsql
    AS $$
DECLARE
  moment bigint := millrace.nanoseconds();
  debt bigint := earned_at - moment;
  first bigint;
BEGIN
  IF rules.spacing IS NULL THEN
    RETURN NULL;
  ELSIF debt > rules.tolerance + rules.spacing + horizon + 1000000000 THEN
    debt := 0;  -- It was run up before the clock was set back.
  END IF;
  first := greatest(debt, lead) - rules.tolerance;
  RETURN ROW(moment, moment + lead, moment + first, rules.spacing,
    CASE WHEN first > lead + horizon THEN 0 ELSE (lead + horizon - first) / rules.spacing + 1 END);
END $$;

CREATE FUNCTION millrace.ids_due_within(queue_name text, stored millrace.state, its_key bytea, after bigint, most bigint, due_after timestamp with time zone, due_by timestamp with time zone) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  reach bigint := 1024;
  ids bigint[];
BEGIN
  LOOP
    IF NOT EXISTS (SELECT FROM millrace.fallen_due(queue_name, due_after, due_by) OFFSET reach) THEN
      RETURN ARRAY(
        SELECT id FROM (
          SELECT * FROM millrace.fallen_due(queue_name, due_after, due_by) LIMIT reach) AS m
        WHERE state = stored AND id > after AND (its_key IS NULL OR key = its_key)
        ORDER BY id LIMIT most);
    END IF;
    ids := ARRAY(
      SELECT id FROM (
        SELECT * FROM millrace.in_state_and_key(queue_name, stored, its_key, after)
        LIMIT reach) AS m
      WHERE due > due_after AND due <= due_by LIMIT most);
    IF cardinality(ids) = most OR NOT EXISTS (
      SELECT FROM millrace.in_state_and_key(queue_name, stored, its_key, after) OFFSET reach) THEN
      RETURN ids;
    END IF;
    reach := reach * 4;
  END LOOP;
END $$;

CREATE FUNCTION millrace.in_state(queue_name text, wanted millrace.state, after bigint DEFAULT 0) RETURNS SETOF millrace.messages
    LANGUAGE sql STABLE
    AS $$
  SELECT * FROM millrace.messages
  WHERE queue = queue_name AND state BETWEEN wanted AND wanted AND id > after
  ORDER BY state DESC, id
$$;

CREATE FUNCTION millrace.in_state_and_key(queue_name text, stored millrace.state, its_key bytea, after bigint) RETURNS SETOF millrace.messages
    LANGUAGE sql STABLE
    AS $$
  SELECT * FROM millrace.in_state(queue_name, stored, after) WHERE its_key IS NULL
  UNION ALL (
    SELECT * FROM millrace.messages
    WHERE queue = queue_name AND key = its_key AND state BETWEEN stored AND stored AND id > after
    ORDER BY state, id)
$$;

CREATE TABLE millrace.workers (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    process bigint NOT NULL,
    started timestamp with time zone NOT NULL,
    session bigint NOT NULL,
    server_started timestamp with time zone NOT NULL,
    expires timestamp with time zone NOT NULL,
    missed timestamp with time zone
);

CREATE FUNCTION millrace.is_absent(worker millrace.workers) RETURNS boolean
    LANGUAGE sql
    AS $$
  SELECT worker.expires <= clock_timestamp()
    OR worker.server_started = pg_postmaster_start_time()
      AND pg_try_advisory_xact_lock_shared(worker.session)
$$;

CREATE FUNCTION millrace.is_drained(queue_name text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN NOT EXISTS (
    SELECT FROM (
      SELECT FROM millrace.messages WHERE queue = queue_name AND state < 'dead'
      ORDER BY state, id DESC LIMIT 1) AS newest);
END $$;

CREATE FUNCTION millrace.join_queue(queue_name text, worker_id bigint, its_session bigint, its_host text, its_process bigint, lease interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM pg_advisory_lock(its_session);
  EXECUTE format('LISTEN %I', 'millrace ' || millrace.wake_lock(queue_name));
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  UPDATE millrace.workers SET session = its_session, server_started = pg_postmaster_start_time(),
    expires = clock_timestamp() + lease, missed = NULL
  WHERE id = worker_id;
  IF FOUND THEN
    RETURN true;
  END IF;
  PERFORM millrace.recover(queue_name);
  INSERT INTO millrace.workers VALUES (worker_id, queue_name, its_host, its_process,
    clock_timestamp(), its_session, pg_postmaster_start_time(), clock_timestamp() + lease);
  RETURN false;
END $$;

CREATE FUNCTION millrace.leave_queue(queue_name text, worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM millrace.lock_queue(queue_name);
  DELETE FROM millrace.workers WHERE id = worker_id;
  PERFORM millrace.recover(queue_name);
END $$;

CREATE FUNCTION millrace.list_ids(queue_name text, wanted text, its_key bytea, after bigint, last bigint, most bigint) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  moment timestamptz := clock_timestamp();
  states millrace.state[] := CASE wanted
    WHEN 'ready' THEN '{in_flight, ready, blocked}' WHEN 'in_flight' THEN '{in_flight}'
    WHEN 'delayed' THEN '{}' WHEN 'dead' THEN '{dead}' ELSE enum_range(NULL::millrace.state) END;
BEGIN
  RETURN ARRAY(
    SELECT id FROM (
      SELECT id FROM unnest(states) AS stored, LATERAL (
        SELECT id FROM millrace.in_state_and_key(queue_name, stored, its_key, after)
        WHERE wanted IS NULL
          OR wanted = millrace.shown_state(state, due, worker, cancelled, live, moment)
        LIMIT most) AS untimed
      UNION ALL SELECT id FROM unnest('{delayed, scheduled}'::millrace.state[]) AS stored,
        unnest(millrace.ids_due_within(queue_name, stored, its_key, after, most,
          CASE wanted WHEN 'ready' THEN '-infinity' ELSE moment END,
          CASE wanted WHEN 'ready' THEN moment ELSE 'infinity' END)) AS id
        WHERE wanted IN ('ready', 'delayed')) AS page
    WHERE id <= last ORDER BY id LIMIT most);
END $$;

CREATE FUNCTION millrace.list_workers(queue_name text) RETURNS TABLE(id bigint, host text, process bigint, started timestamp with time zone, in_flight bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  holders bigint[] := ARRAY(SELECT worker FROM millrace.in_state(queue_name, 'in_flight'));
BEGIN
  RETURN QUERY
    SELECT w.id, w.host, w.process, w.started, cardinality(array_positions(holders, w.id))::bigint
    FROM millrace.workers AS w WHERE w.id = ANY (live) ORDER BY w.started, w.process;
END $$;

CREATE FUNCTION millrace.live_workers(queue_name text) RETURNS bigint[]
    LANGUAGE sql
    AS $$
  SELECT ARRAY(SELECT id FROM millrace.workers AS worker
               WHERE queue = queue_name AND NOT millrace.is_absent(worker))
$$;

CREATE FUNCTION millrace.loans_of(queue_name text, holder bigint) RETURNS TABLE(message_id bigint, exchange_number bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN QUERY
    SELECT id, exchange FROM millrace.in_state(queue_name, 'in_flight') WHERE worker = holder;
END $$;

CREATE FUNCTION millrace.lock_queue(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION millrace.longest_keys(queue_name text, most bigint) RETURNS SETOF millrace.message_group
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
BEGIN
  RETURN QUERY
    SELECT key, count(*), min(id) FROM (
      SELECT key, id FROM millrace.messages
      WHERE queue = queue_name AND key IS NOT NULL AND state < 'scheduled' ORDER BY key) AS active
    GROUP BY key ORDER BY count(*) DESC, key LIMIT most;
END $$;

CREATE FUNCTION millrace.look_around(queue_name text, worker_id bigint, OUT version integer, OUT recovered bigint, OUT members bigint, OUT last_revision bigint, OUT limited boolean, OUT cancelled_ids bigint[], OUT is_doubted boolean) RETURNS record
    LANGUAGE plpgsql
    AS $$
BEGIN
  version := millrace.schema_version();
  recovered := millrace.evict_absent(queue_name, worker_id);
  SELECT (SELECT count(*) FROM millrace.workers WHERE queue = queue_name), revision,
    concurrency IS NOT NULL OR spacing IS NOT NULL,
    ARRAY(SELECT id FROM millrace.messages WHERE cancelled AND worker = worker_id),
    NOT EXISTS (SELECT FROM millrace.workers WHERE id = worker_id AND missed IS NULL)
  INTO members, last_revision, limited, cancelled_ids, is_doubted
  FROM millrace.queues WHERE name = queue_name;
END $$;

CREATE FUNCTION millrace.nanoseconds() RETURNS bigint
    LANGUAGE sql
    AS $$
  SELECT (extract(epoch FROM clock_timestamp()) * 1000000000)::bigint
$$;

CREATE FUNCTION millrace.oldest_ready_age(queue_name text) RETURNS bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  moment timestamptz := clock_timestamp();
BEGIN
  RETURN (
    SELECT extract(epoch FROM moment - min(available)) * 1000000000 FROM (
      (SELECT available FROM millrace.in_state(queue_name, 'ready') LIMIT 1)
      UNION ALL (SELECT available FROM millrace.in_state(queue_name, 'blocked') LIMIT 1)
      UNION ALL (SELECT available FROM millrace.fallen_due(queue_name, NULL, moment) LIMIT 1)
      UNION ALL SELECT available FROM millrace.in_state(queue_name, 'in_flight')
        WHERE worker <> ALL (live) AND NOT cancelled) AS oldest);
END $$;

CREATE FUNCTION millrace.open_queue(queue_name text, creating boolean) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
  IF EXISTS (SELECT FROM millrace.queues WHERE name = queue_name) THEN
    RETURN true;
  ELSIF NOT creating AND NOT EXISTS (SELECT FROM millrace.messages WHERE queue = queue_name) THEN
    RETURN false;
  END IF;
  INSERT INTO millrace.queues (name) VALUES (queue_name) ON CONFLICT DO NOTHING;
  IF FOUND AND NOT EXISTS (SELECT FROM millrace.usage WHERE queue = queue_name) THEN
    INSERT INTO millrace.usage (queue) VALUES (queue_name);
    INSERT INTO millrace.totals (queue) SELECT queue_name
    WHERE NOT EXISTS (SELECT FROM millrace.totals WHERE queue = queue_name);
  END IF;
  RETURN true;
END $$;

CREATE FUNCTION millrace.pass_turns(queue_name text, keys bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE millrace.messages SET state = 'ready', ready_xid = pg_current_xact_id()
  WHERE id = ANY (ARRAY(
    SELECT first.id FROM unnest(keys) AS wanted, LATERAL (
      SELECT id, state FROM millrace.messages WHERE queue = queue_name AND key = wanted
      ORDER BY state, id LIMIT 1) AS first
    WHERE first.state = 'blocked'));
END $$;

CREATE FUNCTION millrace.pass_turns_from_floors(queue_name text, keys bytea[], states millrace.state[], admitted pg_snapshot) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  turn record;
BEGIN
  FOR turn IN
    -- One snapshot shows both a push that has committed late and its arrival.
    WITH unadmitted AS MATERIALIZED (
      SELECT CASE WHEN count(*) < 1024 THEN min(first_id) ELSE 0 END AS id
      FROM (SELECT * FROM millrace.arrivals_since(queue_name, admitted) LIMIT 1024) AS pending),
    starts AS MATERIALIZED (
      SELECT wanted, least((SELECT id FROM unadmitted), coalesce(
        (SELECT id FROM millrace.floor_in_slot(queue_name, wanted) WHERE key = wanted), 0))
        AS lowest
      FROM unnest(keys) AS wanted),
    given AS (
      UPDATE millrace.messages SET state = 'ready', ready_xid = pg_current_xact_id()
      WHERE id = ANY (ARRAY(
        SELECT first.id FROM starts, LATERAL (
          SELECT oldest.* FROM unnest(states) AS stored, LATERAL (
            SELECT id, state FROM millrace.messages
            WHERE queue = queue_name AND key = wanted AND state BETWEEN stored AND stored
              AND id >= lowest
            ORDER BY state, id LIMIT 1) AS oldest
          LIMIT 1) AS first
        WHERE first.state = 'blocked'))
      RETURNING key, id)
    SELECT * FROM given WHERE hashint8(id) & 15 = 0  -- The hash is for keys pushed in rotation.
  LOOP
    DELETE FROM millrace.floors
    WHERE ctid = (SELECT version FROM millrace.floor_in_slot(queue_name, turn.key));
    INSERT INTO millrace.floors VALUES (queue_name, millrace.slot_of(turn.key), turn.id, turn.key);
  END LOOP;
END $$;

CREATE FUNCTION millrace.planner_settings() RETURNS TABLE(name text, value text)
    LANGUAGE sql
    AS $$
  VALUES ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('enable_seqscan', 'off'),
    ('enable_bitmapscan', 'off'), ('enable_sort', 'off'), ('enable_incremental_sort', 'off')
$$;

CREATE FUNCTION millrace.push(queue text, body bytea, key text DEFAULT NULL::text, priority integer DEFAULT 0, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone, "unique" text DEFAULT NULL::text, headers jsonb DEFAULT NULL::jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  key_bytes bytea := convert_to(key, 'UTF8');
  unique_bytes bytea := convert_to("unique", 'UTF8');
  header_bytes bytea := CASE WHEN headers IS NULL THEN '' ELSE millrace.encode_headers(headers) END;
  problem text := CASE
    WHEN coalesce(length(convert_to(queue, 'UTF8')), 0) NOT BETWEEN 1 AND 255
      THEN 'a queue''s name must have from 1 to 255 bytes'
    WHEN body IS NULL THEN 'the body is null'
    WHEN length(key_bytes) > 1024 THEN 'the key is too long: the limit is 1024 bytes'
    WHEN length(unique_bytes) > 1024 THEN 'the unique value is too long: the limit is 1024 bytes'
    WHEN length(header_bytes) > 1048576 THEN 'the headers are too large: the limit is 1 MiB'
    WHEN delay >= interval '100 years' OR at >= clock_timestamp() + interval '100 years'
      THEN 'the delay is too long: a message must be due within 100 years'
  END;
BEGIN
  IF problem IS NOT NULL THEN
    RAISE 'millrace: %', problem USING ERRCODE = 'invalid_parameter_value';
  END IF;
  RETURN (millrace.add_messages(
    millrace.schema_version(), queue, ARRAY[body], ARRAY[header_bytes], ARRAY[key_bytes],
    ARRAY[coalesce(priority, 0)], ARRAY[delay], ARRAY[at], ARRAY[unique_bytes]))[1];
END $$;

CREATE FUNCTION millrace.push(queue text, body text, key text DEFAULT NULL::text, priority integer DEFAULT 0, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone, "unique" text DEFAULT NULL::text, headers jsonb DEFAULT NULL::jsonb) RETURNS bigint
    LANGUAGE sql
    AS $$
  SELECT millrace.push(queue, convert_to(body, 'UTF8'), key, priority, delay, at, "unique", headers)
$$;

CREATE FUNCTION millrace.queue_lock(queue_name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT hashtextextended('millrace queue ' || queue_name, 0)
$$;

CREATE FUNCTION millrace.reason_summary(reason bytea, size integer) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT substring(coalesce(reason, '') FOR coalesce(
    nullif(position(decode('0a', 'hex') IN substring(reason FOR size)), 0) - 1, size))
$$;

CREATE FUNCTION millrace.recover(queue_name text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  members bigint[] := ARRAY(SELECT id FROM millrace.workers WHERE queue = queue_name);
  recovered bigint;
BEGIN
  SELECT count(millrace.end_loan(queue_name, worker, id, 'worker_died', NULL, 'its worker died'))
  INTO recovered FROM millrace.in_state(queue_name, 'in_flight') WHERE worker <> ALL (members);
  IF recovered > 0 THEN
    UPDATE millrace.usage SET in_flight = NULL WHERE queue = queue_name;
  END IF;
  RETURN recovered;
END $$;

CREATE FUNCTION millrace.release(queue_name text, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  each record;
BEGIN
  FOR each IN
    SELECT id, key, state FROM millrace.messages WHERE id = ANY (ids) ORDER BY id
  LOOP
    IF each.state = 'scheduled' THEN
      PERFORM millrace.activate(queue_name, each.id, each.key);
    ELSIF each.state = 'delayed' THEN
      UPDATE millrace.messages SET state = 'ready', ready_xid = pg_current_xact_id(), due = NULL
      WHERE id = each.id;
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION millrace.release_due(queue_name text, after timestamp with time zone, moment timestamp with time zone) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
  most CONSTANT bigint := 512;
  ids bigint[] := ARRAY(SELECT id FROM millrace.fallen_due(queue_name, after, moment) LIMIT most);
BEGIN
  PERFORM millrace.release(queue_name, ids);
  RETURN cardinality(ids) < most;
END $$;

CREATE FUNCTION millrace.remove(queue_name text, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  keys bytea[];
BEGIN
  WITH removed AS (DELETE FROM millrace.messages WHERE id = ANY (ids) RETURNING key)
  SELECT array_agg(key) INTO keys FROM removed WHERE key IS NOT NULL;
  IF keys IS NOT NULL THEN
    PERFORM millrace.pass_turns(queue_name, keys);
  END IF;
END $$;

CREATE FUNCTION millrace.renew_lease(worker_id bigint, lease interval) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE millrace.workers SET expires = clock_timestamp() + lease, missed = NULL
  WHERE id = worker_id;
  IF NOT FOUND THEN
    RAISE 'the other workers have taken this one for dead' USING ERRCODE = 'connection_exception';
  END IF;
END $$;

CREATE FUNCTION millrace.revive(queue_name text, message_id bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET lock_timeout TO '10ms'
    AS $$
DECLARE
  letter record;
BEGIN
  SELECT key, unique_value INTO letter FROM millrace.messages WHERE id = message_id;
  IF letter.unique_value IS NULL THEN
    PERFORM millrace.activate(queue_name, message_id, letter.key);
    RETURN NULL;
  END IF;
  BEGIN
    PERFORM millrace.activate(queue_name, message_id, letter.key);
    RETURN NULL;
  EXCEPTION WHEN unique_violation OR lock_not_available THEN
    RETURN coalesce((
      SELECT id FROM millrace.messages
      WHERE queue = queue_name AND unique_value BETWEEN letter.unique_value AND letter.unique_value
        AND state <> 'dead'
      ORDER BY unique_value), 0);
  END;
END $$;

CREATE FUNCTION millrace.schema_version() RETURNS integer
    LANGUAGE sql STABLE
    AS $$SELECT 1$$;

CREATE FUNCTION millrace.set_limits(queue_name text, most bigint, starts bigint, per bigint, burst bigint, new_spacing bigint, new_tolerance bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  rules millrace.queues;
  moment bigint;
BEGIN
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  SELECT * INTO rules FROM millrace.queues WHERE name = queue_name;
  IF most <> coalesce(rules.concurrency, 0) THEN
    UPDATE millrace.queues SET concurrency = nullif(most, 0), revision = revision + 1
    WHERE name = queue_name;
    UPDATE millrace.usage SET in_flight = NULL WHERE queue = queue_name;
  END IF;
  IF starts IS NULL THEN
    RETURN;
  END IF;
  UPDATE millrace.queues SET rate_starts = nullif(starts, 0), rate_per = per, rate_burst = burst
  WHERE name = queue_name;
  IF (new_spacing, new_tolerance) <> (coalesce(rules.spacing, 0), coalesce(rules.tolerance, 0)) THEN
    UPDATE millrace.queues
    SET spacing = nullif(new_spacing, 0), tolerance = new_tolerance, revision = revision + 1
    WHERE name = queue_name;
    -- The starts that were owed are still owed, up to the new burst.
    moment := millrace.nanoseconds();
    UPDATE millrace.usage SET earned_at = moment + least(new_tolerance + new_spacing,
      coalesce(ceil(greatest(earned_at - moment, 0)::numeric * new_spacing / rules.spacing), 0))
    WHERE queue = queue_name;
  END IF;
END $$;

CREATE FUNCTION millrace.set_paused(queue_name text, wanted boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  UPDATE millrace.queues SET paused = wanted, revision = revision + wanted::int
  WHERE name = queue_name AND paused <> wanted;
END $$;

CREATE FUNCTION millrace.shown_state(state millrace.state, due timestamp with time zone, worker bigint, cancelled boolean, live bigint[], moment timestamp with time zone) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT CASE WHEN state = 'dead' THEN 'dead' WHEN worker = ANY (live) THEN 'in_flight'
              WHEN due > moment THEN 'delayed' WHEN NOT cancelled THEN 'ready' END
$$;

CREATE FUNCTION millrace.shrink_indexes(worker_id bigint) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '50ms'
    AS $_$
DECLARE
  mebibyte CONSTANT bigint := 1048576;
  bloated regclass;
BEGIN
  IF worker_id = (SELECT min(id) FROM millrace.workers WHERE expires > clock_timestamp()) THEN
    SELECT oid INTO bloated FROM pg_class
    WHERE oid IN ('millrace.messages'::regclass, 'millrace.arrivals'::regclass,
                  'millrace.floors'::regclass, 'millrace.usage'::regclass,
                  'millrace.totals'::regclass)
      AND reltuples < 100000 AND pg_relation_size(oid) < 256 * mebibyte
      AND pg_indexes_size(oid) > 16 * mebibyte + 8 * pg_relation_size(oid);
  END IF;
  IF bloated IS NOT NULL THEN
    EXECUTE format('LOCK TABLE %1$s; REINDEX TABLE %1$s', bloated);
  END IF;
EXCEPTION WHEN lock_not_available THEN
  RETURN;
END $_$;

CREATE FUNCTION millrace.slot_of(key bytea) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT hashtext(encode(key, 'hex')) & 65535
$$;

CREATE FUNCTION millrace.steer(queue_name text, action text, ids bigint[], allowed text[], OUT refused bigint, OUT shown text, OUT holder bigint) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  live bigint[];
  moment timestamptz;
BEGIN
  PERFORM millrace.lock_queue(queue_name);
  live := millrace.live_workers(queue_name);
  moment := clock_timestamp();
  FOREACH refused IN ARRAY ids LOOP
    SELECT CASE queue WHEN queue_name
      THEN millrace.shown_state(state, due, worker, cancelled, live, moment) END
    INTO shown FROM millrace.messages WHERE id = refused;
    IF shown IS NULL OR shown <> ALL (allowed) THEN
      RETURN;
    END IF;
  END LOOP;

  CASE action
  WHEN 'cancel' THEN
    -- The unique value goes at once, or a push would be dropped for a message that never ends.
    UPDATE millrace.messages SET cancelled = true, unique_value = NULL
    WHERE id = ANY (ids) AND worker IS NOT NULL;
    PERFORM millrace.remove(
      queue_name, ARRAY(SELECT id FROM millrace.messages WHERE id = ANY (ids) AND NOT cancelled));
  WHEN 'promote' THEN
    UPDATE millrace.messages SET available = moment WHERE id = ANY (ids) AND available > moment;
    PERFORM millrace.release(queue_name, ids);
  WHEN 'purge_dead' THEN
    DELETE FROM millrace.messages WHERE id = ANY (ids);
  WHEN 'retry_dead' THEN
    BEGIN
      FOREACH refused IN ARRAY ids LOOP
        holder := millrace.revive(queue_name, refused);
        IF holder IS NOT NULL THEN
          RAISE unique_violation;  -- It undoes those before.
        END IF;
      END LOOP;
    EXCEPTION WHEN unique_violation THEN
      RETURN;
    END;
  END CASE;
  refused := NULL;
END $$;

CREATE FUNCTION millrace.supply(queue_name text, many bigint, horizon bigint, OUT has_runnable boolean, OUT behind_key bigint, OUT delayed bigint, OUT is_paused boolean, OUT is_at_concurrency boolean, OUT is_at_rate boolean) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
  rules millrace.queues;
  used millrace.usage := millrace.usage_of(queue_name);
BEGIN
  SELECT * INTO rules FROM millrace.queues WHERE name = queue_name;
  is_paused := rules.paused;
  is_at_concurrency := rules.concurrency IS NOT NULL
    AND coalesce(used.in_flight, millrace.count_in_flight(queue_name)) >= rules.concurrency;
  is_at_rate := (millrace.free_starts(rules, used.earned_at, 0, horizon)).starts = 0;
  SELECT
    EXISTS (SELECT FROM millrace.in_state(queue_name, 'ready'))
      OR EXISTS (SELECT FROM (SELECT * FROM millrace.in_state(queue_name, 'blocked') LIMIT 1) AS m
                 WHERE NOT millrace.waits_for_key(queue_name, m.id, m.key)),
    (SELECT count(*) FROM (SELECT FROM millrace.in_state(queue_name, 'blocked') LIMIT many) AS m),
    (SELECT count(*) FROM (
       SELECT FROM millrace.fallen_due(queue_name, NULL, 'infinity') LIMIT many) AS m)
  INTO has_runnable, behind_key, delayed;
END $$;

CREATE FUNCTION millrace.take_turn_back(queue_name text, its_key bytea, joining bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  holder bigint;
BEGIN
  SELECT id INTO holder FROM (
    SELECT * FROM millrace.messages WHERE queue = queue_name AND key = its_key
    ORDER BY state, id LIMIT 1) AS first
  WHERE state = 'ready' AND attempt = 1 AND suspicion = 0 AND id > joining;
  UPDATE millrace.messages SET state = 'blocked', ready_xid = NULL
  WHERE id = holder AND holder < ALL (
    SELECT id FROM millrace.messages
    WHERE queue = queue_name AND key = its_key AND state BETWEEN 'blocked' AND 'blocked'
    ORDER BY state, id LIMIT 1);
END $$;

CREATE TABLE millrace.totals (
    queue text NOT NULL COLLATE pg_catalog."C",
    serial bigint DEFAULT 0 NOT NULL,
    done bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL
);

CREATE FUNCTION millrace.totals_of(queue_name text) RETURNS millrace.totals
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_incremental_sort TO 'off'
    AS $$
DECLARE
  latest millrace.totals;
BEGIN
  SELECT * INTO latest FROM millrace.totals WHERE queue = queue_name ORDER BY serial DESC LIMIT 1;
  RETURN latest;
END $$;

CREATE FUNCTION millrace.unseen(seen pg_snapshot) RETURNS TABLE(first xid8, last xid8)
    LANGUAGE sql STABLE
    AS $$
  SELECT ended, ended FROM pg_snapshot_xip(seen) AS ended
    WHERE pg_visible_in_snapshot(ended, pg_current_snapshot())
  UNION ALL SELECT coalesce(pg_snapshot_xmax(seen), '0'),
    CASE WHEN seen IS NULL THEN '9223372036854775807'  -- A restored row's may be in the future.
         ELSE (pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1)::text::xid8 END
  UNION ALL SELECT pg_current_xact_id_if_assigned(), pg_current_xact_id_if_assigned()
    WHERE pg_current_xact_id_if_assigned() >= pg_snapshot_xmax(pg_current_snapshot())
$$;

CREATE TABLE millrace.usage (
    queue text NOT NULL COLLATE pg_catalog."C",
    serial bigint DEFAULT 0 NOT NULL,
    in_flight bigint,
    earned_at bigint DEFAULT 0 NOT NULL
);

CREATE FUNCTION millrace.usage_of(queue_name text) RETURNS millrace.usage
    LANGUAGE plpgsql
    AS $$
DECLARE
  used millrace.usage;
BEGIN
  SELECT * INTO used FROM millrace.usage WHERE queue = queue_name ORDER BY serial DESC LIMIT 1;
  RETURN used;
END $$;

CREATE FUNCTION millrace.waits_for_key(queue_name text, message_id bigint, its_key bytea) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  RETURN message_id <> (SELECT id FROM millrace.messages WHERE queue = queue_name AND key = its_key
                        ORDER BY state, id LIMIT 1);
END $$;

CREATE FUNCTION millrace.wake_lock(queue_name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT hashtextextended('millrace wake ' || queue_name, 0)
$$;

CREATE TABLE millrace.arrivals (
    xid xid8 NOT NULL,
    first_id bigint,
    first_due timestamp with time zone,
    queue text NOT NULL COLLATE pg_catalog."C",
    key bytea
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='1000', autovacuum_vacuum_cost_limit='4000');

ALTER TABLE ONLY millrace.arrivals REPLICA IDENTITY FULL;

CREATE TABLE millrace.floors (
    queue text NOT NULL COLLATE pg_catalog."C",
    slot integer NOT NULL,
    id bigint NOT NULL,
    key bytea NOT NULL
);

ALTER TABLE millrace.messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME millrace.messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

INSERT INTO millrace.arrivals VALUES ('1618', NULL, '2120-01-01 00:00:00+00', 'orders', NULL);
INSERT INTO millrace.arrivals VALUES ('1619', 9, NULL, 'orders', '\x6a');

INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (6, 0, '2027-01-01 00:46:33.125882+00', '2027-01-01 00:46:33.125882+00', 'blocked', 1, 0, 0, false, false, NULL, NULL, NULL, NULL, NULL, 'orders', '\x6b', NULL, NULL, '\x', '\x626c6f636b6564');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (5, 0, '2027-01-01 00:46:33.122249+00', '2027-01-01 00:46:33.122249+00', 'ready', 1, 0, 0, false, false, '1614', NULL, NULL, NULL, NULL, 'orders', '\x6b', NULL, NULL, '\x', '\x6669727374206f6620697473206b6579');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (4, 0, '2027-01-01 00:46:33.119653+00', '2027-01-01 00:46:33.119653+00', 'in_flight', 1, 0, 0, false, false, NULL, NULL, 1, 1, '2027-01-01 00:46:33.128204+00', 'orders', NULL, NULL, NULL, '\x', '\x696e20666c69676874');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (2, 0, '2027-01-01 00:46:33.119469+00', '2027-01-01 00:46:33.119469+00', 'dead', 1, 0, 0, false, false, NULL, NULL, NULL, NULL, NULL, 'orders', NULL, NULL, '\x67617665207570', '\x', '\x64656164');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (3, 0, '2027-01-01 00:46:33.119608+00', '2027-01-01 00:46:33.119608+00', 'delayed', 2, 0, 0, false, false, NULL, '2127-01-01 00:46:33.169963+00', NULL, NULL, NULL, 'orders', NULL, NULL, '\x747279206c61746572', '\x', '\x64656c61796564');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (7, -5, '2027-01-01 00:46:33.179512+00', '2027-01-01 00:46:33.179512+00', 'ready', 1, 0, 0, false, false, '1617', NULL, NULL, NULL, NULL, 'orders', NULL, '\x75', NULL, '\x343a636974792c343a4f736c6f2c', '\x757267656e74');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (8, 0, '2027-01-01 00:46:33.182819+00', '2120-01-01 00:00:00+00', 'scheduled', 1, 0, 0, false, false, NULL, '2120-01-01 00:00:00+00', NULL, NULL, NULL, 'orders', NULL, NULL, NULL, '\x', '\x7363686564756c6564');
INSERT INTO millrace.messages OVERRIDING SYSTEM VALUE VALUES (9, 0, '2027-01-01 00:46:33.187891+00', '2027-01-01 00:46:33.187891+00', 'blocked', 1, 0, 0, false, false, NULL, NULL, NULL, NULL, NULL, 'orders', '\x6a', NULL, NULL, '\x', '\x6a7573742061727269766564');

INSERT INTO millrace.queues VALUES ('orders', 2, true, 3, NULL, NULL, NULL, NULL, NULL);

INSERT INTO millrace.totals VALUES ('orders', 1, 1, 2);

INSERT INTO millrace.usage VALUES ('orders', 0, NULL, 0);

INSERT INTO millrace.workers VALUES (1, 'orders', 'host', 4242, '2027-01-01 00:46:33.104591+00', 11, '2027-01-01 00:36:32.383696+00', '2020-01-01 00:00:00+00', NULL);

SELECT pg_catalog.setval('millrace.messages_id_seq', 9, true);

ALTER TABLE ONLY millrace.floors
    ADD CONSTRAINT floors_pkey PRIMARY KEY (queue, slot, id);

ALTER TABLE ONLY millrace.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);

ALTER TABLE ONLY millrace.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);

ALTER TABLE ONLY millrace.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (queue, serial);

ALTER TABLE ONLY millrace.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (queue, serial);

ALTER TABLE ONLY millrace.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);

CREATE INDEX arrivals_by_xid ON millrace.arrivals USING btree (queue, xid);

CREATE INDEX messages_by_due ON millrace.messages USING btree (queue, due) WHERE (due IS NOT NULL);

CREATE INDEX messages_by_key ON millrace.messages USING btree (queue, key, state, id) WHERE (key IS NOT NULL);

CREATE INDEX messages_by_rank ON millrace.messages USING btree (queue, rank, id) WHERE (state = 'ready'::millrace.state);

CREATE INDEX messages_by_state ON millrace.messages USING btree (queue, state DESC, id) WHERE (queue IS NOT NULL);

CREATE INDEX messages_by_xid ON millrace.messages USING btree (queue, ready_xid, rank, id) WHERE (state = 'ready'::millrace.state);

CREATE INDEX messages_cancelled ON millrace.messages USING btree (worker) WHERE cancelled;

CREATE UNIQUE INDEX messages_unique ON millrace.messages USING btree (queue, unique_value) WHERE ((unique_value IS NOT NULL) AND (state <> 'dead'::millrace.state));

REVOKE ALL ON FUNCTION millrace.add_messages(version integer, queue_name text, bodies bytea[], header_sets bytea[], keys bytea[], priorities integer[], delays interval[], times timestamp with time zone[], unique_values bytea[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION millrace.open_queue(queue_name text, creating boolean) FROM PUBLIC;
