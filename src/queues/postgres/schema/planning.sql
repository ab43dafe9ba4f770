-- A queue's statistics are always stale: a table that was empty when it was analysed has a million
-- rows a moment later. These leave the planner one plan for each query, a scan of the index that
-- gives its order.
CREATE FUNCTION millrace.planner_settings() RETURNS TABLE (name text, value text) LANGUAGE sql AS $$
  VALUES ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('enable_seqscan', 'off'),
    ('enable_bitmapscan', 'off'), ('enable_sort', 'off'), ('enable_incremental_sort', 'off')
$$;

-- A worker applies them to its sessions. An operator's may be shared through a pooler.
DO $$
DECLARE
  change text;
BEGIN
  FOR change IN
    SELECT format('ALTER FUNCTION millrace.%I SET %I = %L', routine, name, value)
    FROM millrace.planner_settings(), unnest(ARRAY[
      'list_ids', 'describe', 'counts', 'oldest_ready_age', 'list_workers', 'steer', 'clear_dead',
      'totals_of', 'longest_keys', 'commonest_reasons', 'find_dead']) AS routine
  LOOP
    EXECUTE change;
  END LOOP;
END $$;
