-- A queue's statistics are always stale: a table that was empty when it was analysed has a million
-- rows a moment later. So the functions that clients call leave the planner one plan for each query,
-- a scan of the index that gives its order.
DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY ARRAY[
    'try_exchange', 'supply', 'is_drained', 'join_queue', 'leave_queue', 'loans_of', 'look_around',
    'list_ids', 'describe', 'counts', 'oldest_ready_age', 'list_workers', 'steer', 'clear_dead']
  LOOP
    EXECUTE format(
      'ALTER FUNCTION millrace.%I SET plan_cache_mode = force_generic_plan SET jit = off'
      ' SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off'
      ' SET enable_incremental_sort = off', name);
  END LOOP;
END $$;
