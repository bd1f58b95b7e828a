-- DDL on every shard: one row, and the INSERT returns when both have run it.
CREATE OR REPLACE TABLE every_shard (query String)
ENGINE = QueryRunner SETTINGS cluster = 'demo', shard = 'all', mode = 'synchronous';

INSERT INTO every_shard VALUES
    ('CREATE OR REPLACE TABLE events (day Date, id UInt64) ENGINE = MergeTree ORDER BY (day, id)');

-- A backfill: a job for each day of January, four at a time, each on a random shard.
CREATE OR REPLACE TABLE backfill (query String)
ENGINE = QueryRunner SETTINGS cluster = 'demo', shard = 'random', threads = 4;

INSERT INTO backfill
SELECT format('INSERT INTO events SELECT toDate(''2026-01-01'') + {}, number FROM numbers(1000)', toString(number))
FROM numbers(31);

SYSTEM WAIT QUERY RUNNER backfill STRICT;

-- What ran where.
SELECT runner, shard, status, count() AS jobs
FROM system.query_runner_log
GROUP BY runner, shard, status
ORDER BY runner, shard;
