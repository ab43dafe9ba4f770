-- Which workers are alive, and the recovery of what the others held.
--
-- A worker is absent once its lease has expired or its session has ended. A restart or a failover
-- ends every session, and perhaps without a word to the worker, so then only the lease counts.

CREATE FUNCTION millrace.is_absent(worker millrace.workers) RETURNS boolean LANGUAGE sql AS $$
  SELECT worker.expires <= clock_timestamp()
    OR worker.server_started = pg_postmaster_start_time()
      AND pg_try_advisory_xact_lock_shared(worker.session)
$$;

-- Makes ready, as suspects, the loans of workers that have no row. Requires the queue's lock.
CREATE FUNCTION millrace.recover(queue_name text) RETURNS bigint LANGUAGE plpgsql AS $$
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

-- Makes this session a worker's own, and shuts out the exchanges of its earlier ones. Returns
-- whether it was a member still.
CREATE FUNCTION millrace.join_queue(
  queue_name text, worker_id bigint, its_session bigint, its_host text, its_process bigint,
  lease interval)
RETURNS boolean LANGUAGE plpgsql AS $$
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

CREATE FUNCTION millrace.renew_lease(worker_id bigint, lease interval)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE millrace.workers SET expires = clock_timestamp() + lease, missed = NULL
  WHERE id = worker_id;
  IF NOT FOUND THEN
    RAISE 'the other workers have taken this one for dead' USING ERRCODE = 'connection_exception';
  END IF;
END $$;

CREATE FUNCTION millrace.leave_queue(queue_name text, worker_id bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM millrace.lock_queue(queue_name);
  DELETE FROM millrace.workers WHERE id = worker_id;
  PERFORM millrace.recover(queue_name);
END $$;

-- What a worker holds, and the exchange that took each.
CREATE FUNCTION millrace.loans_of(queue_name text, holder bigint)
RETURNS TABLE (message_id bigint, exchange_number bigint) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    SELECT id, exchange FROM millrace.in_state(queue_name, 'in_flight') WHERE worker = holder;
END $$;

-- Evicts the workers that have been absent for a second, in which one that has only lost its
-- connection comes back or stops its handlers. Returns how many messages it recovered.
CREATE FUNCTION millrace.evict_absent(queue_name text, observer bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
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

-- What each worker does several times a second.
CREATE FUNCTION millrace.look_around(
  queue_name text, worker_id bigint,
  OUT version integer, OUT recovered bigint, OUT members bigint, OUT last_revision bigint,
  OUT limited boolean, OUT cancelled_ids bigint[], OUT is_doubted boolean)
LANGUAGE plpgsql AS $$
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
