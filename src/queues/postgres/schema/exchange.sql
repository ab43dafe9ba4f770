-- A worker's exchange: it settles and claims in one commit.

-- Where a worker's last exchange left off. It only saves work: NULL is as good.
CREATE TYPE millrace.progress AS (
  claims millrace.claim_cursor,
  admitted pg_snapshot,  -- No arrival that this could see is left.
  released timestamptz);  -- Nor is any message that was due by then.

-- Under a rate, start i is at the later of `earliest` and first + i * spacing, in nanoseconds.
CREATE TYPE millrace.booking AS (
  made_at bigint, earliest bigint, first bigint, spacing bigint, starts bigint);

CREATE TYPE millrace.exchange_result AS (
  progress millrace.progress, revision bigint, limited boolean,
  has_more boolean,  -- It left work that the next exchange should do at once.
  booking millrace.booking, deliveries millrace.delivery[]);

-- The starts that a rate has free from `lead` to `lead + horizon` ahead.
CREATE FUNCTION millrace.free_starts(rules millrace.queues, lead bigint, horizon bigint)
RETURNS millrace.booking LANGUAGE plpgsql AS $$
DECLARE
  moment bigint := millrace.nanoseconds();
  debt bigint := rules.earned_at - moment;
  first bigint;
BEGIN
  -- More than this was run up before the clock was set back.
  IF debt > rules.tolerance + rules.spacing + horizon + 1000000000 THEN
    debt := 0;
  END IF;
  first := greatest(debt, lead) - rules.tolerance;
  RETURN ROW(moment, moment + lead, moment + first, rules.spacing,
    CASE WHEN first > lead + horizon THEN 0 ELSE (lead + horizon - first) / rules.spacing + 1 END);
END $$;

-- A dead worker's messages count until they are recovered, since its jobs may outlive it a moment.
CREATE FUNCTION millrace.free_places(rules millrace.queues) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  RETURN rules.concurrency - (SELECT count(*) FROM millrace.in_state(rules.name, 'in_flight'));
END $$;

CREATE FUNCTION millrace.arrivals_since(queue_name text, seen pg_snapshot)
RETURNS SETOF tid LANGUAGE sql STABLE AS $$
  SELECT news.ctid FROM millrace.unseen(coalesce(seen, '3:3:')), LATERAL (
    SELECT ctid FROM millrace.arrivals WHERE queue = queue_name AND xid BETWEEN first AND last
    ORDER BY xid) AS news
$$;

-- Gives out the turns of keys that were pushed to. False if more may be left.
CREATE FUNCTION millrace.admit_arrivals(queue_name text, seen pg_snapshot)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  most CONSTANT bigint := 4096;
  keys bytea[];
  taken bigint;
BEGIN
  WITH admitted AS (
    DELETE FROM millrace.arrivals
    WHERE ctid = ANY (ARRAY(SELECT * FROM millrace.arrivals_since(queue_name, seen) LIMIT most))
    RETURNING key)
  SELECT array_agg(DISTINCT key), count(*) INTO keys, taken FROM admitted;
  PERFORM millrace.pass_turns(queue_name, keys);
  RETURN taken < most;
END $$;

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

CREATE FUNCTION millrace.settle(
  queue_name text, holder bigint, acknowledged bigint[],
  ids bigint[], outcomes text[], delays interval[], reasons bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  keys bytea[];
BEGIN
  WITH done AS (
    DELETE FROM millrace.messages WHERE id = ANY (acknowledged) AND worker = holder RETURNING key)
  SELECT array_agg(key) INTO keys FROM done WHERE key IS NOT NULL;
  IF keys IS NOT NULL THEN
    PERFORM millrace.pass_turns(queue_name, keys);
  END IF;
  FOR i IN 1 .. cardinality(ids) LOOP
    PERFORM millrace.end_loan(
      queue_name, holder, ids[i], outcomes[i]::millrace.outcome, delays[i], reasons[i]);
  END LOOP;
END $$;

-- Returns NULL, having done nothing, if it needs the queue's lock exclusively and was not told so.
CREATE FUNCTION millrace.try_exchange(
  queue_name text, holder bigint, its_session bigint, exchange_number bigint, exclusive boolean,
  acknowledged bigint[], ids bigint[], outcomes text[], delays interval[], reasons bytea[],
  room bigint, bytes bigint, body_limit bigint, lead bigint, horizon bigint,
  progress millrace.progress)
RETURNS millrace.exchange_result LANGUAGE plpgsql AS $$
DECLARE
  released timestamptz := coalesce(progress.released, '-infinity');
  moment timestamptz;
  seen record;
  rules millrace.queues;
  taken record;
  result millrace.exchange_result;
BEGIN
  PERFORM millrace.lock_queue(queue_name, exclusive);
  moment := clock_timestamp();
  SELECT queues, pg_current_snapshot() AS snapshot,
    room > 0 AND EXISTS (SELECT FROM millrace.arrivals_since(queue_name, progress.admitted))
      AS has_arrivals,
    room > 0 AND EXISTS (SELECT FROM millrace.fallen_due(queue_name, released, moment)) AS has_due
  INTO seen FROM millrace.queues
  WHERE name = queue_name AND its_session = (SELECT session FROM millrace.workers WHERE id = holder);
  IF NOT FOUND THEN
    RAISE 'the other workers have taken this one for dead' USING ERRCODE = 'connection_exception';
  END IF;
  rules := seen.queues;
  result.revision := rules.revision;
  result.limited := rules.concurrency IS NOT NULL OR rules.spacing IS NOT NULL;
  result.has_more := false;
  IF NOT exclusive AND (result.limited OR ids <> '{}' OR seen.has_arrivals OR seen.has_due) THEN
    RETURN NULL;
  END IF;

  IF acknowledged <> '{}' OR ids <> '{}' THEN
    PERFORM millrace.settle(queue_name, holder, acknowledged, ids, outcomes, delays, reasons);
  END IF;
  result.progress := progress;
  IF room = 0 THEN
    RETURN result;
  END IF;

  IF seen.has_arrivals AND NOT millrace.admit_arrivals(queue_name, progress.admitted) THEN
    result.has_more := true;
  ELSE
    progress.admitted := seen.snapshot;
  END IF;
  IF ids <> '{}' THEN  -- A retry may have had no delay.
    seen.has_due := true;
    moment := clock_timestamp();
  END IF;
  IF seen.has_due AND NOT millrace.release_due(queue_name, released, moment) THEN
    result.has_more := true;
    room := 0;  -- One that is left may be the most urgent, or first in its key.
  ELSE
    progress.released := moment - interval '1 second';  -- A commit takes time to be seen.
  END IF;

  IF rules.paused THEN
    room := 0;
  END IF;
  IF rules.concurrency IS NOT NULL THEN
    room := least(room, millrace.free_places(rules));
  END IF;
  IF rules.spacing IS NOT NULL THEN
    result.booking := millrace.free_starts(rules, lead, horizon);
    room := least(room, (result.booking).starts);
  END IF;
  IF room > 0 THEN
    taken := millrace.claim(
      queue_name, holder, exchange_number, room, bytes, body_limit, progress.claims);
    progress.claims := taken.c;
    result.deliveries := taken.deliveries;
  END IF;
  IF rules.spacing IS NOT NULL AND result.deliveries IS NOT NULL THEN
    UPDATE millrace.queues
    SET earned_at = (result.booking).first + tolerance + cardinality(result.deliveries) * spacing
    WHERE name = queue_name;
  END IF;
  result.progress := progress;
  RETURN result;
END $$;

-- It commits before it answers. A worker that froze before it had read a function's answer would
-- keep the queue's lock.
CREATE PROCEDURE millrace.exchange(
  queue_name text, holder bigint, its_session bigint, exchange_number bigint, exclusive boolean,
  acknowledged bigint[], ids bigint[], outcomes text[], delays interval[], reasons bytea[],
  room bigint, bytes bigint, body_limit bigint, lead bigint, horizon bigint,
  progress millrace.progress, OUT result millrace.exchange_result)
LANGUAGE plpgsql AS $$
BEGIN
  LOOP
    result := millrace.try_exchange(
      queue_name, holder, its_session, exchange_number, exclusive, acknowledged, ids, outcomes,
      delays, reasons, room, bytes, body_limit, lead, horizon, progress);
    COMMIT;
    EXIT WHEN result.revision IS NOT NULL;
    exclusive := true;
  END LOOP;
END $$;

-- What would keep a worker from its next claim. The two counts stop at `many`.
CREATE FUNCTION millrace.supply(
  queue_name text, many bigint, horizon bigint,
  OUT has_runnable boolean, OUT behind_key bigint, OUT delayed bigint, OUT is_paused boolean,
  OUT is_at_concurrency boolean, OUT is_at_rate boolean)
LANGUAGE plpgsql AS $$
DECLARE
  rules millrace.queues;
BEGIN
  SELECT * INTO rules FROM millrace.queues WHERE name = queue_name;
  is_paused := rules.paused;
  is_at_concurrency := rules.concurrency IS NOT NULL AND millrace.free_places(rules) <= 0;
  is_at_rate := rules.spacing IS NOT NULL AND (millrace.free_starts(rules, 0, horizon)).starts = 0;
  SELECT
    EXISTS (SELECT FROM millrace.in_state(queue_name, 'ready'))
      OR EXISTS (SELECT FROM (SELECT * FROM millrace.in_state(queue_name, 'blocked') LIMIT 1) AS m
                 WHERE NOT millrace.waits_for_key(queue_name, m.id, m.key)),
    (SELECT count(*) FROM (SELECT FROM millrace.in_state(queue_name, 'blocked') LIMIT many) AS m),
    (SELECT count(*) FROM (
       SELECT FROM millrace.fallen_due(queue_name, '-infinity', 'infinity') LIMIT many) AS m)
  INTO has_runnable, behind_key, delayed;
END $$;

CREATE FUNCTION millrace.is_drained(queue_name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN NOT EXISTS (
    SELECT FROM (
      SELECT FROM millrace.messages WHERE queue = queue_name AND state < 'dead'
      ORDER BY state, id DESC LIMIT 1) AS newest);
END $$;
