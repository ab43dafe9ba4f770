-- Pushing. It only inserts, and so waits for nothing but a push of the same unique value.

-- Whether the queue exists, once it has been created if that is wanted.
CREATE FUNCTION millrace.open_queue(queue_name text, creating boolean) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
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

-- Returns the ids of the messages that it adds. Its callers check their limits.
CREATE FUNCTION millrace.add_messages(
  version integer, queue_name text, bodies bytea[], header_sets bytea[], keys bytea[],
  priorities integer[], delays interval[], times timestamptz[], unique_values bytea[])
RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan AS $$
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

REVOKE ALL ON FUNCTION millrace.open_queue, millrace.add_messages FROM PUBLIC;

CREATE FUNCTION millrace.encode_headers(headers jsonb) RETURNS bytea LANGUAGE plpgsql STABLE AS $$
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
END $$;

-- Adds a message and returns its id, or NULL if an unfinished one has its unique value.
CREATE FUNCTION millrace.push(
  queue text, body bytea, key text = NULL, priority integer = 0, delay interval = NULL,
  at timestamptz = NULL, "unique" text = NULL, headers jsonb = NULL)
RETURNS bigint LANGUAGE plpgsql AS $$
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

-- The same for a text, which is stored as UTF-8.
CREATE FUNCTION millrace.push(
  queue text, body text, key text = NULL, priority integer = 0, delay interval = NULL,
  at timestamptz = NULL, "unique" text = NULL, headers jsonb = NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT millrace.push(queue, convert_to(body, 'UTF8'), key, priority, delay, at, "unique", headers)
$$;
