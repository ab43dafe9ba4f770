-- Finding the most urgent ready messages.
--
-- A claimed message stays in the index until a vacuum, which an open snapshot can put off for
-- hours. So a worker does not scan from the start, but from where it last stopped. Messages do turn
-- up before that point: retries, turns of keys, higher priorities, pushes that commit late. It
-- finds these by their transactions, which are just those that its last snapshot could not see.

CREATE TYPE millrace.place AS (rank bigint, id bigint);

-- Every message that was ready in `seen` is at (rank, id) or after it, or is in `behind`. The
-- exception is one that another worker had locked and did not take, so now and then a worker starts
-- afresh, with a cursor of NULL.
CREATE TYPE millrace.claim_cursor AS (
  seen pg_snapshot, rank bigint, id bigint, behind millrace.place[]);

-- An element of each array for each message. A body or headers past their limit are NULL.
CREATE TYPE millrace.batch AS (
  ids bigint[], ranks bigint[], attempts integer[], deferrals integer[], suspicions smallint[],
  keys bytea[], body_sizes integer[], bodies bytea[], header_sizes integer[], headers bytea[]);

CREATE FUNCTION millrace.delivered_size(body bytea, headers bytea, body_limit bigint)
RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN length(body) <= body_limit THEN length(body) ELSE 0 END + length(headers)
$$;

-- Lends up to `room` messages. The one that brings them to `bytes` is the last.
CREATE FUNCTION millrace.claim(
  queue_name text, holder bigint, exchange_number bigint, room bigint, bytes bigint,
  body_limit bigint, INOUT c millrace.claim_cursor, OUT batch millrace.batch)
LANGUAGE plpgsql AS $$
DECLARE
  seen pg_snapshot;
  behind millrace.place[];
  versions tid[];
  last bigint[];  -- The rank and id of the last one taken.
  is_exhausted boolean;
BEGIN
  -- Only one that was behind already can come twice.
  SELECT pg_current_snapshot(), ARRAY(
    SELECT DISTINCT ON (rank, id) ROW(rank, id)::millrace.place FROM (
      SELECT * FROM unnest(c.behind)
      UNION ALL SELECT news.* FROM millrace.unseen(c.seen) AS xids, LATERAL (
        SELECT rank, id FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND ready_xid BETWEEN xids.first AND xids.last
          AND (rank, id) < (c.rank, c.id)
        ORDER BY ready_xid) AS news
      ORDER BY rank, id LIMIT room + 257 + cardinality(c.behind)) AS places
    ORDER BY rank, id)
  INTO seen, behind;
  IF c.seen IS NULL THEN
    c := ROW(seen, -2147483648, 0, '{}');  -- Before every priority.
  ELSIF cardinality(behind) > room + 256 THEN  -- They are too many to carry, so go back to them.
    c := ROW(seen, (behind[1]).rank, (behind[1]).id, '{}');
    behind := '{}';
  END IF;

  SELECT array_agg(ctid) FILTER (WHERE fits), max(ARRAY[rank, id]) FILTER (WHERE fits),
    count(*) < room AND coalesce(bool_and(fits), true)
  INTO versions, last, is_exhausted FROM (
    SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < bytes AS fits FROM (
      SELECT still_ready.* FROM unnest(behind) AS known, LATERAL (
        SELECT ctid, rank, id, millrace.delivered_size(body, headers, body_limit) AS size
        FROM millrace.messages WHERE id = known.id AND ready_xid IS NOT NULL
        FOR UPDATE SKIP LOCKED) AS still_ready
      UNION ALL SELECT * FROM (
        SELECT ctid, rank, id, millrace.delivered_size(body, headers, body_limit)
        FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND (rank, id) >= (c.rank, c.id)
        ORDER BY rank, id FOR UPDATE SKIP LOCKED) AS ahead
      LIMIT room) AS first) AS weighed;

  IF is_exhausted THEN
    c := ROW(seen, 2147483649, 0, '{}');  -- Past every priority.
  ELSIF last >= ARRAY[c.rank, c.id] THEN
    c := ROW(seen, last[1], last[2] + 1, '{}');
  ELSE
    c := ROW(seen, c.rank, c.id,
      behind[array_position(behind, ROW(last[1], last[2])::millrace.place) + 1:]);
  END IF;

  IF versions IS NOT NULL THEN
    WITH lent AS (
      UPDATE millrace.messages SET state = 'in_flight', ready_xid = NULL, worker = holder,
        exchange = exchange_number, started = statement_timestamp()
      WHERE ctid = ANY (versions)
      RETURNING id, rank, attempt, deferrals, suspicion, key, body, headers)
    SELECT array_agg(id), array_agg(rank), array_agg(attempt), array_agg(deferrals),
      array_agg(suspicion), array_agg(key),
      array_agg(length(body)), array_agg(CASE WHEN length(body) <= body_limit THEN body END),
      array_agg(length(headers)), array_agg(CASE WHEN length(headers) <= 1048576 THEN headers END)
    INTO batch FROM lent;
  END IF;
END $$;
