-- How messages go from state to state. Each function requires its queue's lock, and requires it
-- exclusively if a message has a key.

CREATE FUNCTION millrace.remove(queue_name text, ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  keys bytea[];
BEGIN
  WITH removed AS (DELETE FROM millrace.messages WHERE id = ANY (ids) RETURNING key)
  SELECT array_agg(key) INTO keys FROM removed WHERE key IS NOT NULL;
  IF keys IS NOT NULL THEN
    PERFORM millrace.pass_turns(queue_name, keys);
  END IF;
END $$;

-- Puts a scheduled or dead message in its place by age.
CREATE FUNCTION millrace.activate(queue_name text, message_id bigint, its_key bytea)
RETURNS void LANGUAGE plpgsql AS $$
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

-- Ends the delay of those of these messages that have one.
CREATE FUNCTION millrace.release(queue_name text, ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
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

-- Brings a dead letter back, unless its unique value is taken. It then returns the id of the
-- message that has it, or 0 if that one's push has yet to commit: all workers would wait for it.
CREATE FUNCTION millrace.revive(queue_name text, message_id bigint)
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '10ms' AS $$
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

CREATE TYPE millrace.outcome AS ENUM ('retry', 'defer', 'give_back', 'dead_letter', 'worker_died');

-- Ends a loan that was not acknowledged. False if `holder` no longer has it.
CREATE FUNCTION millrace.end_loan(
  queue_name text, holder bigint, message_id bigint, outcome millrace.outcome, delay interval,
  reason bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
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
