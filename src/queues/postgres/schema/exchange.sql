-- A worker's exchange: it settles and claims in one commit.

-- Releases messages that are due. False if more may be left.
CREATE FUNCTION millrace.release_due(queue_name text, after timestamptz, moment timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  most CONSTANT bigint := 512;
  ids bigint[] := ARRAY(SELECT id FROM millrace.fallen_due(queue_name, after, moment) LIMIT most);
BEGIN
  PERFORM millrace.release(queue_name, ids);
  RETURN cardinality(ids) < most;
END $$;

-- The cursor, `admitted` and `released` say where the worker's last exchange left off: no arrival
-- that `admitted` could see is left, nor any message that was due by `released`. They only save
-- work, and NULL is as good.
--
-- It is a procedure so that it commits before it answers. A worker that froze before it had read a
-- function's answer would keep the queue's lock.
CREATE PROCEDURE millrace.exchange(
  queue_name text, holder bigint, its_session bigint, exchange_number bigint, exclusive boolean,
  acknowledged bigint[], ids bigint[], outcomes text[], delays interval[], reasons bytea[],
  room bigint, bytes bigint, body_limit bigint, lead bigint, horizon bigint,
  INOUT claims millrace.claim_cursor, INOUT admitted pg_snapshot, INOUT released timestamptz,
  OUT last_revision bigint, OUT limited boolean,
  OUT has_more boolean,  -- It left work that the next exchange should do at once.
  OUT began timestamptz, OUT finished timestamptz,  -- Without the waits for the lock and the disk.
  OUT booking millrace.booking, OUT batch millrace.batch)
LANGUAGE plpgsql AS $$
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

-- What would keep a worker from its next claim. The two counts stop at `many`.
CREATE FUNCTION millrace.supply(
  queue_name text, many bigint, horizon bigint,
  OUT has_runnable boolean, OUT behind_key bigint, OUT delayed bigint, OUT is_paused boolean,
  OUT is_at_concurrency boolean, OUT is_at_rate boolean)
LANGUAGE plpgsql AS $$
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

CREATE FUNCTION millrace.is_drained(queue_name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN NOT EXISTS (
    SELECT FROM (
      SELECT FROM millrace.messages WHERE queue = queue_name AND state < 'dead'
      ORDER BY state, id DESC LIMIT 1) AS newest);
END $$;
