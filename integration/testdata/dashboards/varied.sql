-- Like common.sql, in shapes that range more widely. Add new ones, and note their first run before tuning to them.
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
grafana: a rate between buckets
SELECT t, n - lag(n) OVER (ORDER BY t) FROM (SELECT to_timestamp(floor(extract(epoch FROM ts) / 300) * 300) AS t, count(*) AS n FROM events WHERE ts >= '2024-01-01T00:00:00Z' GROUP BY 1) b ORDER BY 1
SELECT t, n - lagInFrame(n) OVER (ORDER BY t) FROM (SELECT toStartOfFiveMinutes(ts) AS t, count() AS n FROM events WHERE ts >= 1704067200 GROUP BY t) ORDER BY t
grafana: milliseconds since 1970
SELECT (extract(epoch FROM date_trunc('day', at)) * 1000)::bigint AS "time", kind, avg(score) FROM events GROUP BY 1, 2 ORDER BY 1
SELECT toUnixTimestamp(toStartOfDay(at, $zone)) * 1000 AS time, kind, avg(score) FROM events GROUP BY time, kind ORDER BY time
grafana: a regular expression
SELECT site, count(*) FROM events WHERE url ~ '/(shop|news)/1[0-9]+$' GROUP BY 1
SELECT site, count() FROM events WHERE match(url, '/(shop|news)/1[0-9]+$') GROUP BY site
grafana: a number in JSON
SELECT (body -> 'http' ->> 'status')::int AS status, count(*) FROM logs GROUP BY 1
SELECT body.http.status::Int32 AS status, count() FROM logs GROUP BY status
grafana: a number in a Map
SELECT country, max((attrs ->> 'build')::int) FROM events GROUP BY 1
SELECT country, max(toInt32(attrs['build'])) FROM events GROUP BY country
grafana: the last value of each series
SELECT DISTINCT ON (site) site, ts, score FROM events ORDER BY site, ts DESC
SELECT site, max(ts), argMax(score, ts) FROM events GROUP BY site
grafana: a heat map
SELECT date_trunc('day', ts) AS "time", width_bucket(ms, 0, 20000, 20) AS bucket, count(*) FROM events GROUP BY 1, 2
SELECT toStartOfDay(ts, $zone) AS time, intDiv(ms, 1000) + 1 AS bucket, count() FROM events GROUP BY time, bucket
grafana: the last days
SELECT count(*), sum(bytes) FROM events WHERE ts > TIMESTAMPTZ '2024-12-30' - INTERVAL '400 days' AND status BETWEEN 400 AND 599
SELECT count(), sum(bytes) FROM events WHERE ts > toDateTime('2024-12-30', $zone) - INTERVAL 400 DAY AND status BETWEEN 400 AND 599
metabase: days in another zone
SELECT CAST(ts AT TIME ZONE 'Europe/Berlin' AS date) AS d, count(*) FROM events GROUP BY 1 ORDER BY 1
SELECT toDate(ts, 'Europe/Berlin') AS d, count() FROM events GROUP BY d ORDER BY d
metabase: months in another zone
SELECT date_trunc('month', timezone('Europe/Berlin', ts)) AS m, sum(price) FROM events GROUP BY 1 ORDER BY 1
SELECT toStartOfMonth(ts, 'Europe/Berlin') AS m, sum(price) FROM events GROUP BY m ORDER BY m
metabase: a fingerprint
SELECT min(score), max(score), count(DISTINCT country), avg(length(url)) FROM events
SELECT min(score), max(score), uniqExact(country), avg(lengthUTF8(url)) FROM events
metabase: starts with
SELECT count(*) FROM events WHERE lower(country) LIKE 'c1%' AND (coupon <> 8 OR coupon IS NULL)
SELECT count() FROM events WHERE lowerUTF8(country) LIKE 'c1%' AND (coupon != 8 OR coupon IS NULL)
metabase: a sum where
SELECT kind, sum(CASE WHEN status = 200 THEN price ELSE 0.0 END) FROM events GROUP BY 1
SELECT kind, sumIf(price, status = 200) FROM events GROUP BY kind
metabase: days since
SELECT DATE '2025-01-01' - day AS age, count(*) FROM events GROUP BY 1
SELECT dateDiff('day', day, toDate('2025-01-01')) AS age, count() FROM events GROUP BY age
metabase: a float ratio
SELECT country, avg(CAST(bytes AS double precision) / nullif(CAST(ms AS double precision), 0.0)) FROM events GROUP BY 1
SELECT country, avg(bytes / nullIf(ms, 0)) FROM events GROUP BY country
metabase: a discounted price
SELECT country, sum(price * (1 - coalesce(coupon, 0) / 100.0)) FROM events GROUP BY 1
SELECT country, sum(price * (100 - ifNull(coupon, 0))) / 100 FROM events GROUP BY country
superset: a percentage
SELECT site, round(100.0 * count(*) FILTER (WHERE kind = 'error') / count(*), 2) AS rate FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 20
SELECT site, round(100 * countIf(kind = 'error') / count(), 2) AS rate FROM events GROUP BY site ORDER BY rate DESC LIMIT 20
superset: a ratio of sums for each user
SELECT user_id, sum(price) / nullif(sum(quantity), 0) AS unit FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 100
SELECT user_id, sum(price) / nullIf(sum(quantity), 0) AS unit FROM events GROUP BY user_id ORDER BY unit DESC LIMIT 100
superset: the top series
SELECT date_trunc('week', ts) AS w, country, count(*) FROM events JOIN (SELECT country AS c FROM events GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 5) top ON country = c GROUP BY 1, 2
SELECT toMonday(ts, $zone) AS w, country, count() FROM events JOIN (SELECT country AS c FROM events GROUP BY c ORDER BY count() DESC, c LIMIT 5) top ON country = c GROUP BY w, country
superset: subtotals
SELECT country, kind, sum(ms) FROM events GROUP BY ROLLUP (country, kind)
SELECT country, kind, sum(ms) FROM events GROUP BY ROLLUP (country, kind)
superset: rounded scores
SELECT round(score::numeric, 1) AS s, count(*) FROM events GROUP BY 1
SELECT round(score, 1) AS s, count() FROM events GROUP BY s
superset: a rounded mean
SELECT site, round(avg(score)::numeric, 2), sum(score * ms) FROM events GROUP BY 1
SELECT site, round(avg(score), 2), sum(score * ms) FROM events GROUP BY site
superset: cohorts
WITH first AS (SELECT user_id, min(day) AS day FROM events GROUP BY 1) SELECT date_trunc('month', day) AS cohort, count(*) FROM first GROUP BY 1
WITH first AS (SELECT user_id, min(day) AS d FROM events GROUP BY user_id) SELECT toStartOfMonth(d) AS cohort, count() FROM first GROUP BY cohort
superset: the name of the day
SELECT to_char(ts, 'Dy') AS d, to_char(ts, 'HH24:00') AS h, count(*) FROM events GROUP BY 1, 2
SELECT toDayOfWeek(ts, 0, $zone) AS d, toHour(ts, $zone) AS h, count() FROM events GROUP BY d, h
tableau: quarters of a year
SELECT CAST(trunc(extract(year FROM ts)) AS integer), CAST(trunc(extract(quarter FROM ts)) AS integer), sum(price) FROM events GROUP BY 1, 2
SELECT toYear(ts, $zone) AS y, toQuarter(ts, $zone) AS q, sum(price) FROM events GROUP BY y, q
tableau: a weekday
SELECT (1 + CAST(extract(dow FROM day) AS integer)) AS wd, count(DISTINCT site) FROM events GROUP BY 1
SELECT toDayOfWeek(day, 3) AS wd, uniqExact(site) FROM events GROUP BY wd
tableau: a text of a column
SELECT CAST(country AS text) AS c, upper(substr(url, 21, 4)) AS s, sum(1) FROM events GROUP BY 1, 2
SELECT country, upperUTF8(substringUTF8(url, 21, 4)) AS s, count() FROM events GROUP BY country, s
tableau: bins of an integer
SELECT CAST(floor(CAST(ms AS double precision) / 500) AS bigint) AS bin, count(*) FROM events GROUP BY 1
SELECT intDiv(ms, 500) AS bin, count() FROM events GROUP BY bin
tableau: a rank within each country
SELECT * FROM (SELECT country, site, rank() OVER (PARTITION BY country ORDER BY sum(price) DESC) AS r FROM events GROUP BY 1, 2) x WHERE r <= 3
SELECT * FROM (SELECT country, site, rank() OVER (PARTITION BY country ORDER BY sum(price) DESC) AS r FROM events GROUP BY country, site) WHERE r <= 3
tableau: users who never bought
SELECT count(DISTINCT user_id) FROM events WHERE user_id NOT IN (SELECT user_id FROM events WHERE kind = 'buy')
SELECT uniqExact(user_id) FROM events WHERE user_id NOT IN (SELECT user_id FROM events WHERE kind = 'buy')
grafana: kilobits a second
SELECT floor(extract(epoch FROM ts) / 60) * 60 AS "time", sum(bytes) * 8 / 60 / 1000 AS kbit FROM events WHERE ts BETWEEN '2024-06-01T00:00:00Z' AND '2024-09-01T00:00:00Z' GROUP BY 1 ORDER BY 1
SELECT intDiv(toUInt32(ts), 60) * 60 AS time, sum(bytes) * 8 / 60 / 1000 FROM events WHERE ts BETWEEN 1717200000 AND 1725148800 GROUP BY time ORDER BY time
grafana: a moving average
SELECT d, avg(n) OVER (ORDER BY d ROWS 6 PRECEDING) FROM (SELECT date_trunc('day', ts) AS d, count(*) AS n FROM events GROUP BY 1) x ORDER BY 1
SELECT d, avg(n) OVER (ORDER BY d ROWS 6 PRECEDING) FROM (SELECT toStartOfDay(ts, $zone) AS d, count() AS n FROM events GROUP BY d) ORDER BY d
grafana: an Apdex score
SELECT date_trunc('day', ts) AS "time", avg(CASE WHEN ms < 500 THEN 1 WHEN ms < 2000 THEN 0.5 ELSE 0 END) FROM events GROUP BY 1 ORDER BY 1
SELECT toStartOfDay(ts, $zone) AS time, avg(multiIf(ms < 500, 1, ms < 2000, 0.5, 0)) FROM events GROUP BY time ORDER BY time
grafana: three percentiles
SELECT country, percentile_disc(0.5) WITHIN GROUP (ORDER BY ms), percentile_disc(0.9) WITHIN GROUP (ORDER BY ms), percentile_disc(0.99) WITHIN GROUP (ORDER BY ms) FROM events GROUP BY 1
SELECT country, quantilesExactLow(0.5, 0.9, 0.99)(ms) FROM events GROUP BY country
grafana: gaps filled
SELECT g, coalesce(n, 0) FROM generate_series(TIMESTAMPTZ '2023-01-01', TIMESTAMPTZ '2023-12-31', INTERVAL '1 day') g LEFT JOIN (SELECT date_trunc('day', ts) AS d, count(*) AS n FROM events WHERE kind = 'error' GROUP BY 1) e ON d = g ORDER BY 1
SELECT g, n FROM (SELECT toDateTime('2023-01-01', $zone) + toIntervalDay(number) AS g FROM numbers(365)) s LEFT JOIN (SELECT toStartOfDay(ts, $zone) AS d, count() AS n FROM events WHERE kind = 'error' GROUP BY d) e ON d = g ORDER BY g
grafana: office hours
SELECT count(*) FROM events WHERE ts::time BETWEEN '09:00' AND '17:00' AND extract(isodow FROM ts) < 6
SELECT count() FROM events WHERE toHour(ts, $zone) BETWEEN 9 AND 16 AND toDayOfWeek(ts, 0, $zone) < 6
grafana: a Map that has a key
SELECT kind, count(*) FROM events WHERE attrs ->> 'os' IN ('mac', 'linux') AND attrs ->> 'build' IS NOT NULL GROUP BY 1
SELECT kind, count() FROM events WHERE attrs['os'] IN ('mac', 'linux') AND mapContains(attrs, 'build') GROUP BY kind
grafana: a label of several columns
SELECT concat(country, ' / ', kind) AS metric, max(ms) FROM events GROUP BY 1
SELECT concat(country, ' / ', toString(kind)) AS metric, max(ms) FROM events GROUP BY metric
metabase: week of the year
SELECT CAST(ceil(CAST(extract(doy FROM date_trunc('week', ts + INTERVAL '1 day') + INTERVAL '-1 day') AS integer) / 7.0) AS integer) AS w, count(*) FROM events GROUP BY 1 ORDER BY 1
SELECT intDiv(toDayOfYear(toStartOfWeek(ts, 0, $zone)) + 6, 7) AS w, count() FROM events GROUP BY w ORDER BY w
metabase: a difference in days
SELECT CAST(extract(day FROM date_trunc('day', at) - date_trunc('day', ts)) AS integer) AS days, count(*) FROM events GROUP BY 1
SELECT dateDiff('day', ts, at, $zone) AS days, count() FROM events GROUP BY days
metabase: one day
SELECT kind, count(*) FROM events WHERE CAST(ts AS date) BETWEEN DATE '2022-06-01' AND DATE '2024-06-01' GROUP BY 1
SELECT kind, count() FROM events WHERE toDate(ts, $zone) BETWEEN '2022-06-01' AND '2024-06-01' GROUP BY kind
metabase: a deviation of prices
SELECT country, stddev_pop(price), min(price), max(price) FROM events GROUP BY 1
SELECT country, stddevPop(toFloat64(price)), min(price), max(price) FROM events GROUP BY country
metabase: a part of a text
SELECT substring(url FROM '//([^/]+)/') AS host, count(*) FROM events GROUP BY 1
SELECT extract(url, '//([^/]+)/') AS host, count() FROM events GROUP BY host
metabase: is not empty
SELECT count(*) FROM events WHERE country IS NOT NULL AND (country <> '' OR country IS NULL) AND abs(score - 50) > 10
SELECT count() FROM events WHERE country != '' AND abs(score - 50) > 10
superset: a share of the whole
SELECT country, sum(price) / sum(sum(price)) OVER () FROM events GROUP BY 1 ORDER BY 2 DESC
SELECT country, toFloat64(sum(price)) / sum(sum(price)) OVER () AS share FROM events GROUP BY country ORDER BY share DESC
superset: half years
SELECT date_trunc('year', ts) + INTERVAL '6 months' * floor((extract(month FROM ts) - 1) / 6) AS h, sum(ms) FROM events GROUP BY 1
SELECT toStartOfInterval(ts, INTERVAL 6 MONTH, $zone) AS h, sum(ms) FROM events GROUP BY h
superset: a column of epochs
SELECT date_trunc('day', TIMESTAMP 'epoch' + bytes * INTERVAL '1 second') AS d, count(*) FROM events GROUP BY 1
SELECT toDate(toDateTime(bytes), 'UTC') AS d, count() FROM events GROUP BY d
superset: raw rows
SELECT ts, country, price * quantity AS total, round(ms / 1000.0, 1) FROM events WHERE site = 7 ORDER BY total DESC LIMIT 1000
SELECT ts, country, price * quantity AS total, round(ms / 1000, 1) FROM events WHERE site = 7 ORDER BY total DESC LIMIT 1000
superset: groups above a mean
SELECT site, count(DISTINCT day) FROM events GROUP BY 1 HAVING avg(price) > 500
SELECT site, uniqExact(day) FROM events GROUP BY site HAVING avg(price) > 500
superset: lists of labels
SELECT site, string_agg(DISTINCT country, ',') FROM events WHERE kind = 'buy' GROUP BY 1
SELECT site, arrayStringConcat(arraySort(groupUniqArray(country)), ',') FROM events WHERE kind = 'buy' GROUP BY site
tableau: a date from its parts
SELECT make_date(CAST(extract(year FROM day) AS integer), CAST(extract(month FROM day) AS integer), 1) AS m, sum(quantity) FROM events GROUP BY 1
SELECT makeDate(toYear(day), toMonth(day), 1) AS m, sum(quantity) FROM events GROUP BY m
tableau: capped values
SELECT country, sum(least(greatest(ms, 100), 10000)), avg(greatest(score, 10)) FROM events GROUP BY 1
SELECT country, sum(least(greatest(ms, 100), 10000)), avg(greatest(score, 10)) FROM events GROUP BY country
tableau: a logarithm
SELECT floor(log(CAST(bytes + 1 AS double precision))) AS size, count(*) FROM events GROUP BY 1
SELECT floor(log10(bytes + 1)) AS size, count() FROM events GROUP BY size
tableau: two years side by side
SELECT country, sum(CASE WHEN extract(year FROM day) = 2023 THEN price END), sum(CASE WHEN extract(year FROM day) = 2024 THEN price END) FROM events GROUP BY 1
SELECT country, sumIf(price, toYear(day) = 2023), sumIf(price, toYear(day) = 2024) FROM events GROUP BY country
tableau: a union
SELECT k, sum(v) FROM (SELECT country AS k, ms AS v FROM events WHERE kind = 'buy' UNION ALL SELECT plan, id FROM sites) u GROUP BY 1
SELECT k, sum(v) FROM (SELECT country AS k, ms AS v FROM events WHERE kind = 'buy' UNION ALL SELECT plan, id FROM sites) GROUP BY k
tableau: a date as text
SELECT CAST(day AS text) AS d, bool_or(status = 500), count(coupon) FROM events GROUP BY 1
SELECT toString(day) AS d, max(status = 500), count(coupon) FROM events GROUP BY d
grafana: requests a second
SELECT floor(extract(epoch FROM ts) / 21600) * 21600 AS "time", kind AS metric, count(*) / 21600.0 FROM events GROUP BY 1, 2 ORDER BY 1
SELECT intDiv(toUInt32(ts), 21600) * 21600 AS time, kind, count() / 21600 FROM events GROUP BY time, kind ORDER BY time
grafana: date_part of an epoch
SELECT floor(date_part('epoch', ts) / 900) * 900 AS "time", min(ms), max(ms) FROM events WHERE country IN ('C1', 'C2', 'C3') GROUP BY 1 ORDER BY 1
SELECT intDiv(toUInt32(ts), 900) * 900 AS time, min(ms), max(ms) FROM events WHERE country IN ('C1', 'C2', 'C3') GROUP BY time ORDER BY time
grafana: an uptime
SELECT 100 - 100.0 * sum((status >= 500)::int) / count(*) FROM events WHERE at > now() - INTERVAL '10 years'
SELECT 100 - 100 * countIf(status >= 500) / count() FROM events WHERE at > now() - INTERVAL 10 YEAR
grafana: the age of the latest row
SELECT site, extract(epoch FROM now() - max(ts)) FROM events GROUP BY 1
SELECT site, now() - max(ts) FROM events GROUP BY site
grafana: a median
SELECT date_trunc('week', ts) AS "time", percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY score) FROM events GROUP BY 1 ORDER BY 1
SELECT toMonday(ts, $zone) AS time, quantilesExactInclusive(0.5, 0.9)(score) FROM events GROUP BY time ORDER BY time
grafana: a map of cities
SELECT geo ->> 'city' AS city, avg((geo ->> 'lat')::float8), count(*) FROM events GROUP BY 1
SELECT geo.city AS city, avg(geo.lat), count() FROM events GROUP BY city
grafana: logs of a level
SELECT ts, body ->> 'user' FROM logs WHERE body ->> 'level' = 'error' ORDER BY ts DESC LIMIT 20000
SELECT ts, body.user FROM logs WHERE body.level::String = 'error' ORDER BY ts DESC LIMIT 20000
metabase: month of the year
SELECT CAST(extract(month FROM at) AS integer) AS m, avg(quantity), sum(bytes) FROM events WHERE coupon IS NULL GROUP BY 1 ORDER BY 1
SELECT toMonth(at, $zone) AS m, avg(quantity), sum(bytes) FROM events WHERE coupon IS NULL GROUP BY m ORDER BY m
metabase: the previous years
SELECT CAST(date_trunc('quarter', day) AS date) AS q, count(DISTINCT user_id) FROM events WHERE day >= date_trunc('year', now() + INTERVAL '-9 year') AND day < date_trunc('year', now()) GROUP BY 1 ORDER BY 1
SELECT toStartOfQuarter(day) AS q, uniqExact(user_id) FROM events WHERE day >= toStartOfYear(now() - INTERVAL 9 YEAR) AND day < toStartOfYear(now()) GROUP BY q ORDER BY q
metabase: a margin
SELECT source.kind, avg(source.margin) FROM (SELECT kind, CAST(price - quantity AS double precision) / nullif(CAST(price AS double precision), 0.0) AS margin FROM events) source GROUP BY 1
SELECT kind, avg(toFloat64(price - quantity) / nullIf(toFloat64(price), 0)) FROM events GROUP BY kind
metabase: ends with
SELECT country, count(*) FROM events WHERE url LIKE '%/42' OR length(trim(url)) > 28 GROUP BY 1
SELECT country, count() FROM events WHERE url LIKE '%/42' OR lengthUTF8(trimBoth(url)) > 28 GROUP BY country
metabase: an offset
SELECT m, total, lag(total, 1) OVER (ORDER BY m) FROM (SELECT date_trunc('month', at) AS m, sum(price) AS total FROM events GROUP BY 1) source ORDER BY 1
SELECT m, total, lagInFrame(total, 1) OVER (ORDER BY m) FROM (SELECT toStartOfMonth(at, $zone) AS m, sum(price) AS total FROM events GROUP BY m) ORDER BY m
metabase: a filter on a joined table
SELECT s.name, count(*) FROM events e LEFT JOIN sites s ON e.site = s.id WHERE s.plan = 'plan2' AND e.price BETWEEN 10 AND 250.5 GROUP BY 1 ORDER BY 2 DESC LIMIT 10
SELECT s.name, count() AS n FROM events e LEFT JOIN sites s ON e.site = s.id WHERE s.plan = 'plan2' AND e.price BETWEEN 10 AND 250.5 GROUP BY s.name ORDER BY n DESC LIMIT 10
superset: thirty seconds
SELECT date_trunc('minute', ts) + INTERVAL '30 seconds' * floor(extract(second FROM ts) / 30) AS ts, count(*) FROM events WHERE ts >= '2024-10-01' GROUP BY 1 ORDER BY 2 DESC LIMIT 1000
SELECT toStartOfInterval(ts, INTERVAL 30 SECOND) AS t, count() AS n FROM events WHERE ts >= toDateTime('2024-10-01', $zone) GROUP BY t ORDER BY n DESC LIMIT 1000
superset: a pivot with a null label
SELECT coalesce(coupon::text, 'none') AS c, kind, sum(quantity) FROM events GROUP BY 1, 2
SELECT ifNull(toString(coupon), 'none') AS c, kind, sum(quantity) FROM events GROUP BY c, kind
superset: a weighted mean
SELECT site, sum(price * quantity) / sum(quantity) AS w FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 50
SELECT site, sum(price * quantity) / sum(quantity) AS w FROM events GROUP BY site ORDER BY w DESC LIMIT 50
superset: a box plot
SELECT kind, min(ms), avg(ms), max(ms), variance(ms), corr(ms, score) FROM events GROUP BY 1
SELECT kind, min(ms), avg(ms), max(ms), varSamp(ms), corr(ms, score) FROM events GROUP BY kind
superset: deciles
SELECT d, min(total), max(total) FROM (SELECT total, ntile(10) OVER (ORDER BY total) AS d FROM (SELECT user_id, sum(price) AS total FROM events GROUP BY 1) u) x GROUP BY 1
SELECT d, min(total), max(total) FROM (SELECT total, ntile(10) OVER (ORDER BY total ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS d FROM (SELECT user_id, sum(price) AS total FROM events GROUP BY user_id)) GROUP BY d
superset: a replaced text
SELECT replace(lower(country), 'c', 'country ') AS c, left(url, 24) AS u, count(*) FROM events GROUP BY 1, 2
SELECT replaceAll(lowerUTF8(country), 'c', 'country ') AS c, leftUTF8(url, 24) AS u, count() FROM events GROUP BY c, u
tableau: a range of a measure
SELECT min(t.s), max(t.s), count(1) FROM (SELECT sum(CAST(status AS bigint)) AS s FROM events GROUP BY site, day) t HAVING count(1) > 0
SELECT min(s), max(s), count() FROM (SELECT sum(status) AS s FROM events GROUP BY site, day)
tableau: a group of members
SELECT CASE WHEN country IN ('C1', 'C2') THEN 'north' WHEN country IN ('C3', 'C4') THEN 'south' ELSE country END AS g, avg(CAST(ms AS double precision)) FROM events GROUP BY 1
SELECT multiIf(country IN ('C1', 'C2'), 'north', country IN ('C3', 'C4'), 'south', country) AS g, avg(ms) FROM events GROUP BY g
tableau: weeks from Sunday
SELECT date_trunc('day', CAST(day AS timestamp)) + (-extract(dow FROM day) * INTERVAL '1 day') AS w, sum(ms) FROM events GROUP BY 1
SELECT toStartOfWeek(day) AS w, sum(ms) FROM events GROUP BY w
tableau: a difference in months
SELECT (2025 - CAST(trunc(extract(year FROM ts)) AS integer)) * 12 + (1 - CAST(trunc(extract(month FROM ts)) AS integer)) AS m, count(*) FROM events GROUP BY 1
SELECT dateDiff('month', ts, toDateTime('2025-01-15', $zone), $zone) AS m, count() FROM events GROUP BY m
tableau: a top N filter
SELECT e.site, sum(e.score) FROM events e JOIN (SELECT site, sum(bytes) AS b FROM events GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 ASC NULLS FIRST LIMIT 10) t ON e.site = t.site GROUP BY 1
SELECT e.site, sum(e.score) FROM events e JOIN (SELECT site, sum(bytes) AS b FROM events GROUP BY site ORDER BY b DESC, site LIMIT 10) t ON e.site = t.site GROUP BY e.site
