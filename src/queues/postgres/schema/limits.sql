-- The limits that workers share. Whoever changes a queue's usage holds its lock exclusively.

CREATE FUNCTION millrace.usage_of(queue_name text) RETURNS millrace.usage LANGUAGE plpgsql AS $$
DECLARE
  used millrace.usage;
BEGIN
  SELECT * INTO used FROM millrace.usage WHERE queue = queue_name ORDER BY serial DESC LIMIT 1;
  RETURN used;
END $$;

-- A dead worker's messages count until they are recovered, since its jobs may outlive it a moment.
CREATE FUNCTION millrace.count_in_flight(queue_name text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT count(*) FROM millrace.in_state(queue_name, 'in_flight'));
END $$;

-- Start i is at the later of `earliest` and first + i * spacing. Times are in nanoseconds.
CREATE TYPE millrace.booking AS (
  made_at bigint, earliest bigint, first bigint, spacing bigint, starts bigint);

-- The starts that a rate has free from `lead` to `lead + horizon` ahead, or NULL for no rate.
CREATE FUNCTION millrace.free_starts(
  rules millrace.queues, earned_at bigint, lead bigint, horizon bigint)
RETURNS millrace.booking LANGUAGE plpgsql AS $$
DECLARE
  moment bigint := millrace.nanoseconds();
  debt bigint := earned_at - moment;
  first bigint;
BEGIN
  IF rules.spacing IS NULL THEN
    RETURN NULL;
  ELSIF debt > rules.tolerance + rules.spacing + horizon + 1000000000 THEN
    debt := 0;  -- It was run up before the clock was set back.
  END IF;
  first := greatest(debt, lead) - rules.tolerance;
  RETURN ROW(moment, moment + lead, moment + first, rules.spacing,
    CASE WHEN first > lead + horizon THEN 0 ELSE (lead + horizon - first) / rules.spacing + 1 END);
END $$;

-- As claim, for an exchange that has `ended` so many loans under a limit.
CREATE FUNCTION millrace.claim_within_limits(
  rules millrace.queues, ended bigint, recount boolean, lead bigint, horizon bigint,
  holder bigint, exchange_number bigint, room bigint, bytes bigint, body_limit bigint,
  INOUT c millrace.claim_cursor, OUT batch millrace.batch, OUT booking millrace.booking)
LANGUAGE plpgsql AS $$
DECLARE
  used millrace.usage := millrace.usage_of(rules.name);
  held bigint;
  taken record;
  lent bigint := 0;
BEGIN
  IF rules.concurrency IS NOT NULL THEN
    held := coalesce(CASE WHEN NOT recount THEN used.in_flight - ended END,
                     millrace.count_in_flight(rules.name));
  END IF;
  booking := millrace.free_starts(rules, used.earned_at, lead, horizon);
  room := least(room, rules.concurrency - held, booking.starts);
  IF room > 0 THEN
    taken := millrace.claim(rules.name, holder, exchange_number, room, bytes, body_limit, c);
    c := taken.c;
    batch := taken.batch;
    lent := coalesce(cardinality(batch.ids), 0);
  END IF;
  IF lent > 0 OR held IS DISTINCT FROM used.in_flight THEN
    UPDATE millrace.usage SET serial = serial + 1, in_flight = held + lent,
      earned_at =
        coalesce(booking.first + rules.tolerance + nullif(lent, 0) * rules.spacing, earned_at)
    WHERE queue = rules.name AND serial = used.serial;
  END IF;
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
  rules millrace.queues;
  moment bigint;
BEGIN
  PERFORM millrace.open_queue(queue_name, true);
  PERFORM millrace.lock_queue(queue_name);
  SELECT * INTO rules FROM millrace.queues WHERE name = queue_name;
  IF most <> coalesce(rules.concurrency, 0) THEN
    UPDATE millrace.queues SET concurrency = nullif(most, 0), revision = revision + 1
    WHERE name = queue_name;
    UPDATE millrace.usage SET in_flight = NULL WHERE queue = queue_name;
  END IF;
  IF starts IS NULL THEN
    RETURN;
  END IF;
  UPDATE millrace.queues SET rate_starts = nullif(starts, 0), rate_per = per, rate_burst = burst
  WHERE name = queue_name;
  IF (new_spacing, new_tolerance) <> (coalesce(rules.spacing, 0), coalesce(rules.tolerance, 0)) THEN
    UPDATE millrace.queues
    SET spacing = nullif(new_spacing, 0), tolerance = new_tolerance, revision = revision + 1
    WHERE name = queue_name;
    -- The starts that were owed are still owed, up to the new burst.
    moment := millrace.nanoseconds();
    UPDATE millrace.usage SET earned_at = moment + least(new_tolerance + new_spacing,
      coalesce(ceil(greatest(earned_at - moment, 0)::numeric * new_spacing / rules.spacing), 0))
    WHERE queue = queue_name;
  END IF;
END $$;
