-- Like tuned.sql. These were written after the translations had been tuned to those.
grafana: errors a minute
SELECT date_trunc('minute', at) AS "time", count(*) FILTER (WHERE status >= 500) AS errors, count(*) FROM events WHERE at >= '2023-05-01T00:00:00.123Z' AND at <= '2023-11-01T00:00:00.456Z' GROUP BY 1 ORDER BY 1
SELECT toStartOfMinute(at) AS time, countIf(status >= 500), count() FROM events WHERE at >= toDateTime64('2023-05-01 00:00:00.123', 3, 'UTC') AND at <= toDateTime64('2023-11-01 00:00:00.456', 3, 'UTC') GROUP BY time ORDER BY time
grafana: the 95th percentile
SELECT ts::date AS "time", percentile_cont(0.95) WITHIN GROUP (ORDER BY ms) FROM events GROUP BY 1 ORDER BY 1
SELECT toDate(ts, $zone) AS time, quantileExactInclusive(0.95)(ms) FROM events GROUP BY time ORDER BY time
grafana: a variable's values
SELECT DISTINCT country FROM events WHERE site IN (1, 2, 3) ORDER BY 1
SELECT DISTINCT country FROM events WHERE site IN (1, 2, 3) ORDER BY country
grafana: the latest rows
SELECT ts, url, ms FROM events WHERE url ILIKE '%shop/12%' AND kind = 'buy' ORDER BY ts DESC LIMIT 100
SELECT ts, url, ms FROM events WHERE url ILIKE '%shop/12%' AND kind = 'buy' ORDER BY ts DESC LIMIT 100
grafana: a histogram
SELECT floor(score / 5) * 5 AS bucket, count(*) FROM events GROUP BY 1 ORDER BY 1
SELECT floor(score / 5) * 5 AS bucket, count() FROM events GROUP BY bucket ORDER BY bucket
metabase: contains
SELECT count(*) FROM events WHERE lower(url) LIKE '%example.com/help%'
SELECT count() FROM events WHERE lowerUTF8(url) LIKE '%example.com/help%'
metabase: day of the week
SELECT coalesce(nullif((CAST(extract(isodow FROM ts) AS integer) + 1) % 7, 0), 7) AS ts, avg(price) FROM events GROUP BY 1 ORDER BY 1
SELECT toDayOfWeek(ts, 3, $zone) AS d, avg(price) FROM events GROUP BY d ORDER BY d
metabase: bins of a price
SELECT floor((price - 0.0) / 125.0) * 125.0 + 0.0 AS price, count(*) FROM events GROUP BY 1 ORDER BY 1
SELECT floor(price / 125) * 125 AS bin, count() FROM events GROUP BY bin ORDER BY bin
metabase: a share
SELECT country, CAST(sum(CASE WHEN kind = 'buy' THEN 1 ELSE 0.0 END) AS float) / nullif(count(*), 0) FROM events GROUP BY 1
SELECT country, countIf(kind = 'buy') / count() FROM events GROUP BY country
metabase: a joined question
SELECT s.plan, sum(e.price) FROM events e LEFT JOIN sites s ON e.site = s.id WHERE e.day >= DATE '2023-01-01' GROUP BY 1 ORDER BY 1
SELECT s.plan, sum(e.price) FROM events e LEFT JOIN sites s ON e.site = s.id WHERE e.day >= '2023-01-01' GROUP BY s.plan ORDER BY s.plan
metabase: a question on a question
SELECT source.ts, count(*) FROM (SELECT date_trunc('month', ts) AS ts, user_id FROM events WHERE coupon IS NOT NULL) source GROUP BY source.ts ORDER BY 1
SELECT toStartOfMonth(ts, $zone) AS m, count() FROM events WHERE coupon IS NOT NULL GROUP BY m ORDER BY m
superset: a section of the URL
SELECT split_part(url, '/', 4) AS section, count(DISTINCT user_id) FROM events GROUP BY 1
SELECT splitByChar('/', url)[4] AS section, uniqExact(user_id) FROM events GROUP BY section
superset: a running total
SELECT day, sum(sum(price)) OVER (ORDER BY day) FROM events GROUP BY day ORDER BY day
SELECT day, sum(sum(price)) OVER (ORDER BY day) FROM events GROUP BY day ORDER BY day
superset: fifteen minutes
SELECT date_trunc('hour', ts) + INTERVAL '15 minutes' * floor(extract(minute FROM ts) / 15) AS ts, max(score) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 1000
SELECT toStartOfFifteenMinutes(ts) AS q, max(score) AS m FROM events GROUP BY q ORDER BY m DESC LIMIT 1000
superset: classes of status
SELECT CASE WHEN status < 300 THEN 'ok' WHEN status < 500 THEN 'client' ELSE 'server' END, round(avg(ms), 1), stddev(score) FROM events GROUP BY 1
SELECT multiIf(status < 300, 'ok', status < 500, 'client', 'server') AS class, round(avg(ms), 1), stddevSamp(score) FROM events GROUP BY class
superset: the delay between two times
SELECT country, avg(extract(epoch FROM at - ts)) FROM events GROUP BY 1
SELECT country, avg(dateDiff('millisecond', ts, at)) / 1000 FROM events GROUP BY country
tableau: a year and a month as a number
SELECT CAST(trunc(extract(year FROM day)) AS integer) * 100 + CAST(trunc(extract(month FROM day)) AS integer) AS "my:day:ok", sum(CAST(ms AS bigint)) FROM events GROUP BY 1
SELECT toYYYYMM(day) AS m, sum(ms) FROM events GROUP BY m
tableau: a guarded ratio
SELECT country, sum(CASE WHEN quantity = 0 THEN NULL ELSE CAST(price AS double precision) / quantity END) FROM events GROUP BY 1
SELECT country, sum(toFloat64(price) / nullIf(toFloat64(quantity), 0)) FROM events GROUP BY country
tableau: a level of detail
SELECT e.country, sum(t.total) FROM (SELECT country, site FROM events GROUP BY 1, 2) e JOIN (SELECT site, sum(coalesce(coupon, 0) * 2) AS total FROM events GROUP BY 1) t ON e.site IS NOT DISTINCT FROM t.site GROUP BY 1
SELECT e.country, sum(t.total) FROM (SELECT country, site FROM events GROUP BY country, site) e JOIN (SELECT site, sum(ifNull(coupon, 0) * 2) AS total FROM events GROUP BY site) t ON e.site = t.site GROUP BY e.country
tableau: extremes and a text
SELECT CAST(site AS text) || '-' || country, min(score), max(at) FROM events GROUP BY 1
SELECT concat(toString(site), '-', country) AS k, min(score), max(at) FROM events GROUP BY k
