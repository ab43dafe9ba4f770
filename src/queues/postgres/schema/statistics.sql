-- Figures about a whole queue.

CREATE FUNCTION millrace.totals_of(queue_name text) RETURNS millrace.totals LANGUAGE plpgsql AS $$
DECLARE
  latest millrace.totals;
BEGIN
  SELECT * INTO latest FROM millrace.totals WHERE queue = queue_name ORDER BY serial DESC LIMIT 1;
  RETURN latest;
END $$;

-- It needs a transaction of its own, whose commit waits for no disk, so that its lock is brief.
CREATE FUNCTION millrace.add_to_totals(queue_name text, more_done bigint, more_failed bigint)
RETURNS void LANGUAGE plpgsql AS $$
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

-- A key or a reason, how many messages have it, and the oldest of them.
CREATE TYPE millrace.message_group AS (name bytea, messages bigint, first_id bigint);

CREATE FUNCTION millrace.longest_keys(queue_name text, most bigint)
RETURNS SETOF millrace.message_group LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    SELECT key, count(*), min(id) FROM (
      SELECT key, id FROM millrace.messages
      WHERE queue = queue_name AND key IS NOT NULL AND state < 'scheduled' ORDER BY key) AS active
    GROUP BY key ORDER BY count(*) DESC, key LIMIT most;
END $$;

-- The first line, up to `size` bytes.
CREATE FUNCTION millrace.reason_summary(reason bytea, size integer)
RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT substring(coalesce(reason, '') FOR coalesce(
    nullif(position(decode('0a', 'hex') IN substring(reason FOR size)), 0) - 1, size))
$$;

CREATE FUNCTION millrace.commonest_reasons(queue_name text, size integer, most bigint)
RETURNS SETOF millrace.message_group LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    SELECT millrace.reason_summary(error, size), count(*), min(id)
    FROM millrace.in_state(queue_name, 'dead') GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT most;
END $$;

-- Up to `most` of the next few thousand dead letters. `reached` is NULL if it has seen the last.
CREATE FUNCTION millrace.find_dead(
  queue_name text, size integer, summary bytea, after bigint, most bigint,
  OUT ids bigint[], OUT reached bigint)
LANGUAGE plpgsql AS $$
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
