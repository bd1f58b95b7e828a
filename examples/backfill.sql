-- Backfills 5,000 daily partitions: pauses, resizes, resumes, and reruns what failed.
--   psql "$URL" -v ON_ERROR_STOP=1 -f examples/backfill.sql
DROP DATABASE IF EXISTS backfill;
CREATE DATABASE backfill;

CREATE TABLE backfill.events (day Date, amount UInt32) ENGINE = MergeTree ORDER BY day SETTINGS index_granularity = 64;
INSERT INTO backfill.events SELECT toDate('2010-01-01') + intDiv(number, 10), 1 FROM numbers(50000);

-- The constraint stands for whatever makes a few partitions fail the first time.
CREATE TABLE backfill.daily (day Date, total UInt64, CONSTRAINT mistake CHECK toRelativeDayNum(day) % 100 != 0) ENGINE = MergeTree ORDER BY day;

CREATE TABLE backfill.jobs (name String, query String, cleanup String) ENGINE = QueryRunner SETTINGS threads = 2;

-- One job for each day, with the SQL that undoes it, so that it can be run again after a failure.
-- The INSERT returns as soon as they are queued.
INSERT INTO backfill.jobs
SELECT toString(day),
    format('INSERT INTO backfill.daily SELECT day, sum(amount) FROM backfill.events WHERE day = ''{}'' GROUP BY day', day),
    format('DELETE FROM backfill.daily WHERE day = ''{}''', day)
FROM backfill.events GROUP BY day ORDER BY day;

-- Pause, look, give it more threads, and carry on.
SYSTEM STOP QUERY RUNNER backfill.jobs;
SELECT succeeded, failed, pending FROM system.query_runners WHERE database = 'backfill';
ALTER TABLE backfill.jobs MODIFY SETTING threads = 8;
SYSTEM START QUERY RUNNER backfill.jobs;
SYSTEM WAIT QUERY RUNNER backfill.jobs;

-- See what failed, fix the cause, and run just those jobs again.
SELECT exception_code, count() AS jobs, min(name) AS first
FROM system.query_runner_log WHERE runner_database = 'backfill' AND status = 'FAILED' GROUP BY exception_code;
ALTER TABLE backfill.daily DROP CONSTRAINT mistake;
SYSTEM RETRY QUERY RUNNER backfill.jobs;
SYSTEM WAIT QUERY RUNNER backfill.jobs STRICT ALL;

SELECT count() AS days, sum(total) AS total FROM backfill.daily;
