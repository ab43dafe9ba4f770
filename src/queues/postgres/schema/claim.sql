-- Finding the most urgent ready messages.
--
-- A claimed message stays in the index until a vacuum, which an open snapshot can put off for
-- hours. So a worker does not scan from the start, but from where it last stopped. Messages do turn
-- up before that point: retries, turns of keys, higher priorities, pushes that commit late. It
-- finds these by their transactions, which are just those that its last snapshot could not see.

CREATE TYPE millrace.place AS (rank bigint, id bigint);

-- Every message that was ready in `seen` is at `next` or after it, or is in `behind`. The exception
-- is one that another worker had locked and did not take, so now and then a worker starts afresh.
CREATE TYPE millrace.claim_cursor AS (
  seen pg_snapshot, next millrace.place, behind millrace.place[]);

-- A body or headers past their limit are NULL.
CREATE TYPE millrace.delivery AS (
  id bigint, priority bigint, attempt integer, deferrals integer, suspicion smallint, key bytea,
  body_size integer, body bytea, headers_size integer, headers bytea);

CREATE FUNCTION millrace.delivered_size(body bytea, headers bytea, body_limit bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN length(body) <= body_limit THEN length(body)::bigint ELSE 0 END + length(headers)
$$;

-- Brings a cursor up to the present. If over `most` messages are behind it, it goes back to them.
CREATE FUNCTION millrace.look_behind(queue_name text, INOUT c millrace.claim_cursor, most bigint)
LANGUAGE plpgsql AS $$
BEGIN
  IF c.next IS NULL THEN
    c := ROW(pg_current_snapshot(), ROW(-2147483648, 0), '{}');
    RETURN;
  END IF;
  SELECT pg_current_snapshot(), ARRAY(
    SELECT ROW(rank, id)::millrace.place FROM (
      SELECT * FROM unnest(c.behind)
      UNION ALL SELECT news.* FROM millrace.unseen(c.seen), LATERAL (
        SELECT rank, id FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND ready_xid BETWEEN first AND last
          AND (rank, id) < ((c.next).rank, (c.next).id)
        ORDER BY ready_xid) AS news) AS places
    ORDER BY rank, id LIMIT most + 1)
  INTO c.seen, c.behind;
  IF cardinality(c.behind) > most THEN
    c.next := c.behind[1];
    c.behind := '{}';
  ELSIF cardinality(c.behind) > 1 THEN
    c.behind := ARRAY(SELECT DISTINCT ON (rank, id) each FROM unnest(c.behind) AS each
                      ORDER BY rank, id);
  END IF;
END $$;

-- Lends up to `room` messages. The one that brings them to `bytes` is the last.
CREATE FUNCTION millrace.claim(
  queue_name text, holder bigint, exchange_number bigint, room bigint, bytes bigint,
  body_limit bigint, INOUT c millrace.claim_cursor, OUT deliveries millrace.delivery[])
LANGUAGE plpgsql AS $$
DECLARE
  moment timestamptz := clock_timestamp();
  places millrace.place[];
  ids bigint[];
  locked bigint;
  last millrace.place;
BEGIN
  c := millrace.look_behind(queue_name, c, room + 256);
  SELECT array_agg(ROW(rank, id)) FILTER (WHERE fits), array_agg(id) FILTER (WHERE fits), count(*)
  INTO places, ids, locked FROM (
    SELECT rank, id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < bytes AS fits FROM (
      SELECT still_ready.* FROM unnest(c.behind) AS known, LATERAL (
        SELECT rank, id, millrace.delivered_size(body, headers, body_limit) AS size
        FROM millrace.messages WHERE id = known.id AND ready_xid IS NOT NULL
        FOR UPDATE SKIP LOCKED) AS still_ready
      UNION ALL SELECT * FROM (
        SELECT rank, id, millrace.delivered_size(body, headers, body_limit) FROM millrace.messages
        WHERE queue = queue_name AND state = 'ready' AND (rank, id) >= ((c.next).rank, (c.next).id)
        ORDER BY rank, id FOR UPDATE SKIP LOCKED) AS ahead
      LIMIT room) AS first) AS weighed;

  last := places[cardinality(places)];
  IF locked < room AND locked = coalesce(cardinality(ids), 0) THEN
    c := ROW(c.seen, ROW(2147483649, 0), '{}');  -- Past every priority.
  ELSIF last >= c.next THEN
    c := ROW(c.seen, ROW(last.rank, last.id + 1), '{}');
  ELSE
    c.behind := c.behind[array_position(c.behind, last) + 1:];
  END IF;

  IF ids IS NOT NULL THEN
    WITH lent AS (
      UPDATE millrace.messages SET state = 'in_flight', ready_xid = NULL, worker = holder,
        exchange = exchange_number, started = moment
      WHERE id = ANY (ids)
      RETURNING ROW(id, -rank, attempt, deferrals, suspicion, key,
        length(body), CASE WHEN length(body) <= body_limit THEN body END,
        length(headers), CASE WHEN length(headers) <= 1048576 THEN headers END
      )::millrace.delivery AS delivery)
    SELECT array_agg(delivery) INTO deliveries FROM lent;
  END IF;
END $$;
