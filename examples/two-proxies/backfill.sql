-- 80 jobs of 1,000 rows, which take about ten seconds.
CREATE TABLE squares (n UInt64, square UInt64) ENGINE = MergeTree ORDER BY n;
CREATE TABLE backfill (query String) ENGINE = QueryRunner SETTINGS threads = 4, durable = 1, atomic = 'append';

INSERT INTO backfill
SELECT format('INSERT INTO squares SELECT number, number * number + sleep(0.5) FROM numbers({}, 1000)', number * 1000)
FROM numbers(80);
