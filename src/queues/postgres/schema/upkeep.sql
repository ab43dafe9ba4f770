-- Giving space back after a backlog, or after a snapshot that was held for long.

-- Autovacuum's usual pace would fall behind a busy queue.
ALTER TABLE millrace.messages SET (autovacuum_vacuum_scale_factor = 0.01,
  autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_limit = 4000);
ALTER TABLE millrace.arrivals SET (autovacuum_vacuum_scale_factor = 0.01,
  autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_limit = 4000);

-- A vacuum shrinks a table but never its indexes, and every later vacuum reads them whole. This
-- rebuilds those of one table that is small again, so it is brief. It waits little for its lock,
-- since all others wait behind it, and only one worker of the database tries.
CREATE FUNCTION millrace.shrink_indexes(worker_id bigint) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
DECLARE
  mebibyte CONSTANT bigint := 1048576;
  bloated regclass;
BEGIN
  IF worker_id = (SELECT min(id) FROM millrace.workers WHERE expires > clock_timestamp()) THEN
    SELECT oid INTO bloated FROM pg_class
    WHERE oid IN ('millrace.messages'::regclass, 'millrace.arrivals'::regclass,
                  'millrace.floors'::regclass, 'millrace.usage'::regclass,
                  'millrace.totals'::regclass)
      AND reltuples < 100000 AND pg_relation_size(oid) < 256 * mebibyte
      AND pg_indexes_size(oid) > 16 * mebibyte + 8 * pg_relation_size(oid);
  END IF;
  IF bloated IS NOT NULL THEN
    EXECUTE format('LOCK TABLE %1$s; REINDEX TABLE %1$s', bloated);
  END IF;
EXCEPTION WHEN lock_not_available THEN
  RETURN;
END $$;
