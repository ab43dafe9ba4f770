-- Whose turn it is in each key. Each function that writes requires the queue's lock exclusively.
--
-- Of a key's active messages, one has the turn and the rest are blocked, so a claim never looks at
-- keys. A push can't tell whether its key is free, since that may change before it commits. It adds
-- a blocked message and an arrival, and a worker admits the arrival afterwards.

-- In each of these keys where no message has the turn, gives it to the oldest that is blocked.
CREATE FUNCTION millrace.pass_turns(queue_name text, keys bytea[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE millrace.messages SET state = 'ready', ready_xid = pg_current_xact_id()
  WHERE id = ANY (ARRAY(
    SELECT first.id FROM unnest(keys) AS wanted, LATERAL (
      SELECT id, state FROM millrace.messages WHERE queue = queue_name AND key = wanted
      ORDER BY state, id LIMIT 1) AS first
    WHERE first.state = 'blocked'));
END $$;

-- Keys share the slots of `floors`, which bounds that table.
CREATE FUNCTION millrace.slot_of(key bytea) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtext(encode(key, 'hex')) & 65535
$$;

CREATE FUNCTION millrace.floor_in_slot(queue_name text, its_key bytea)
RETURNS TABLE (version tid, key bytea, id bigint) LANGUAGE sql STABLE AS $$
  SELECT ctid, key, id FROM millrace.floors
  WHERE queue = queue_name AND slot = millrace.slot_of(its_key) ORDER BY id DESC LIMIT 1
$$;

-- For messages that have become active.
CREATE FUNCTION millrace.drop_floors_above(queue_name text, keys bytea[], ids bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM millrace.floors WHERE ctid = ANY (ARRAY(
    SELECT floor.version FROM unnest(keys, ids) AS active (key, id),
      millrace.floor_in_slot(queue_name, active.key) AS floor
    WHERE floor.key = active.key AND floor.id > active.id));
END $$;

CREATE FUNCTION millrace.arrivals_since(queue_name text, seen pg_snapshot)
RETURNS TABLE (version tid, first_id bigint) LANGUAGE sql STABLE AS $$
  SELECT news.* FROM millrace.unseen(seen), LATERAL (
    SELECT ctid, first_id FROM millrace.arrivals
    WHERE queue = queue_name AND xid BETWEEN first AND last ORDER BY xid) AS news
$$;

-- As pass_turns, but it starts at each key's floor, and so steps over few dead rows. It looks in
-- these states, in order. No arrival that `admitted` could see may be left.
CREATE FUNCTION millrace.pass_turns_from_floors(
  queue_name text, keys bytea[], states millrace.state[], admitted pg_snapshot)
RETURNS void LANGUAGE plpgsql AS $$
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

-- Takes a batch of arrivals, and gives out the turns of their keys.
CREATE FUNCTION millrace.admit_arrivals(
  queue_name text, admitted pg_snapshot, OUT has_more boolean, OUT earliest_due timestamptz)
LANGUAGE plpgsql AS $$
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

-- Blocks the message that has the turn, if it is younger than one that is about to become active,
-- is ready, has not been tried, and has kept no other waiting.
CREATE FUNCTION millrace.take_turn_back(queue_name text, its_key bytea, joining bigint)
RETURNS void LANGUAGE plpgsql AS $$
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
