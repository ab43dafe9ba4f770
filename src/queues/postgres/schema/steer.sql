-- What an operator does to messages. Each is one statement, so no lock waits on a client.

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
