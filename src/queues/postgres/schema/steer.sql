-- What an operator changes. Each is one statement, so no lock waits on a client.

-- Applies `action` to all of these messages, or to none. In that case it returns the first that is
-- in no `allowed` state, or whose unique value `holder` has.
CREATE FUNCTION millrace.steer(
  queue_name text, action text, ids bigint[], allowed text[],
  OUT refused bigint, OUT shown text, OUT holder bigint)
LANGUAGE plpgsql AS $$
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

-- Retries or purges the first dead letters in (after, last]. `reached` is NULL if there are none.
CREATE FUNCTION millrace.clear_dead(
  queue_name text, retrying boolean, after bigint, last bigint,
  OUT reached bigint, OUT seen bigint, OUT cleared bigint)
LANGUAGE plpgsql AS $$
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

CREATE FUNCTION millrace.set_paused(queue_name text, wanted boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  UPDATE millrace.queues SET paused = wanted, revision = revision + wanted::int
  WHERE name = queue_name AND paused <> wanted;
END $$;

-- A limit of NULL stays as it is, and one of 0 is lifted.
CREATE FUNCTION millrace.set_limits(
  queue_name text, most bigint, starts bigint, per bigint, burst bigint, new_spacing bigint,
  new_tolerance bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  moment bigint;
BEGIN
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  moment := millrace.nanoseconds();
  UPDATE millrace.queues SET concurrency = nullif(most, 0), revision = revision + 1
  WHERE name = queue_name AND most <> coalesce(concurrency, 0);
  -- The starts that were owed are still owed, up to the new burst.
  UPDATE millrace.queues SET revision = revision + 1,
    spacing = nullif(new_spacing, 0), tolerance = new_tolerance,
    earned_at = moment + least(new_tolerance + new_spacing,
      coalesce(ceil(greatest(earned_at - moment, 0)::numeric * new_spacing / spacing), 0))
  WHERE name = queue_name AND starts IS NOT NULL
    AND (new_spacing, new_tolerance) <> (coalesce(spacing, 0), coalesce(tolerance, 0));
  UPDATE millrace.queues SET rate_starts = nullif(starts, 0), rate_per = per, rate_burst = burst
  WHERE name = queue_name AND starts IS NOT NULL;
END $$;
