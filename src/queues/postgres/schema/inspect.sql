-- What an operator sees. It takes no lock, and shows each message as a worker would find it.

CREATE FUNCTION millrace.live_workers(queue_name text) RETURNS bigint[] LANGUAGE sql AS $$
  SELECT ARRAY(SELECT id FROM millrace.workers AS worker
               WHERE queue = queue_name AND NOT millrace.is_absent(worker))
$$;

-- NULL for a message that is as good as removed.
CREATE FUNCTION millrace.shown_state(
  state millrace.state, due timestamptz, worker bigint, cancelled boolean, live bigint[],
  moment timestamptz)
RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN state = 'dead' THEN 'dead' WHEN worker = ANY (live) THEN 'in_flight'
              WHEN due > moment THEN 'delayed' WHEN NOT cancelled THEN 'ready' END
$$;

-- A blocked message that is first in its key only waits for a worker to admit its arrival.
CREATE FUNCTION millrace.waits_for_key(queue_name text, message_id bigint, its_key bytea)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN message_id <> (SELECT id FROM millrace.messages WHERE queue = queue_name AND key = its_key
                        ORDER BY state, id LIMIT 1);
END $$;

-- As in_state, and of one key if that is given.
CREATE FUNCTION millrace.in_state_and_key(
  queue_name text, stored millrace.state, its_key bytea, after bigint)
RETURNS SETOF millrace.messages LANGUAGE sql STABLE AS $$
  SELECT * FROM millrace.in_state(queue_name, stored, after) WHERE its_key IS NULL
  UNION ALL (
    SELECT * FROM millrace.messages
    WHERE queue = queue_name AND key = its_key AND state BETWEEN stored AND stored AND id > after
    ORDER BY state, id)
$$;

-- The first `most` of those whose delay ends in (due_after, due_by]. One index has them among
-- others, and one has them out of order. It reads ever more of each, until either gives the answer.
CREATE FUNCTION millrace.ids_due_within(
  queue_name text, stored millrace.state, its_key bytea, after bigint, most bigint,
  due_after timestamptz, due_by timestamptz)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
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

-- The ids of up to `most` messages in (after, last], of a state and a key if these are given.
CREATE FUNCTION millrace.list_ids(
  queue_name text, wanted text, its_key bytea, after bigint, last bigint, most bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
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

CREATE TYPE millrace.description AS (
  id bigint, state text, attempt integer, key bytea, priority bigint, unique_value bytea,
  headers bytea, body bytea, waits_for_key boolean, cancelled boolean, pushed timestamptz,
  started timestamptz, due timestamptz, error bytea, worker bigint, body_size integer);

-- Those of these messages that exist, oldest first. The one that brings them to `bytes` is last.
CREATE FUNCTION millrace.describe(queue_name text, ids bigint[], body_limit bigint, bytes bigint)
RETURNS SETOF millrace.description LANGUAGE plpgsql AS $$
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

CREATE FUNCTION millrace.counts(
  queue_name text, OUT ready bigint, OUT in_flight bigint, OUT delayed bigint, OUT dead bigint)
LANGUAGE plpgsql AS $$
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

-- In nanoseconds. It reads the first message of each state, however long the queue is.
CREATE FUNCTION millrace.oldest_ready_age(queue_name text) RETURNS bigint LANGUAGE plpgsql AS $$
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

-- The live workers, oldest first.
CREATE FUNCTION millrace.list_workers(queue_name text)
RETURNS TABLE (id bigint, host text, process bigint, started timestamptz, in_flight bigint)
LANGUAGE plpgsql AS $$
DECLARE
  live bigint[] := millrace.live_workers(queue_name);
  holders bigint[] := ARRAY(SELECT worker FROM millrace.in_state(queue_name, 'in_flight'));
BEGIN
  RETURN QUERY
    SELECT w.id, w.host, w.process, w.started, cardinality(array_positions(holders, w.id))::bigint
    FROM millrace.workers AS w WHERE w.id = ANY (live) ORDER BY w.started, w.process;
END $$;
