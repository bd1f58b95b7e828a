SYSTEM WAIT QUERY RUNNER backfill STRICT ALL;

-- 80,000 of each: nothing is lost, and nothing has run twice.
SELECT count(*) AS rows, count(DISTINCT n) AS numbers FROM squares;

-- The attempts that a failover cut short have had no effect, and were made again.
SELECT status, effect, count(*) FROM system.query_runner_log GROUP BY 1, 2;
