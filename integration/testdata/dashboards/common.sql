-- Three lines each: a name, PostgreSQL's SQL, and the same question written by hand for ClickHouse, in the zone $zone.
grafana: time groups
SELECT floor(extract(epoch FROM ts) / 3600) * 3600 AS "time", avg(score) FROM events WHERE ts BETWEEN '2022-03-01T00:00:00Z' AND '2024-03-01T00:00:00Z' GROUP BY 1 ORDER BY 1
SELECT intDiv(toUInt32(ts), 3600) * 3600 AS time, avg(score) FROM events WHERE ts BETWEEN 1646092800 AND 1709251200 GROUP BY time ORDER BY time
grafana: time groups of milliseconds
SELECT floor(extract(epoch FROM at) / 86400) * 86400 AS "time", country, count(*) FROM events GROUP BY 1, 2 ORDER BY 1
SELECT intDiv(toUnixTimestamp(at), 86400) * 86400 AS time, country, count() FROM events GROUP BY time, country ORDER BY time
grafana: a range of epochs
SELECT max(ms) FROM events WHERE extract(epoch FROM ts) >= 1690000000 AND extract(epoch FROM ts) <= 1700000000
SELECT max(ms) FROM events WHERE ts >= 1690000000 AND ts <= 1700000000
grafana: date_bin
SELECT date_bin('6 hours', ts, TIMESTAMPTZ '2001-01-01 00:00+00') AS "time", max(ms) FROM events GROUP BY 1 ORDER BY 1
SELECT toDateTime(intDiv(toUInt32(ts), 21600) * 21600) AS time, max(ms) FROM events GROUP BY time ORDER BY time
grafana: a list of Enum labels
SELECT kind, max(ms) FROM by_kind WHERE kind = ANY('{buy,error}') GROUP BY 1
SELECT kind, max(ms) FROM by_kind WHERE kind IN ('buy', 'error') GROUP BY kind
grafana: a Map's value
SELECT attrs ->> 'os' AS os, count(*) FROM events GROUP BY 1
SELECT attrs['os'] AS os, count() FROM events GROUP BY os
grafana: a filter on a Map and a Tuple's field
SELECT geo ->> 'city', count(*) FROM events WHERE attrs ->> 'lang' = 'fr' GROUP BY 1
SELECT geo.city, count() FROM events WHERE attrs['lang'] = 'fr' GROUP BY geo.city
grafana: a JSON path
SELECT body ->> 'level', count(*) FROM logs GROUP BY 1
SELECT body.level::String AS level, count() FROM logs GROUP BY level
metabase: weeks from Sunday
SELECT (date_trunc('week', ts + INTERVAL '1 day') + INTERVAL '-1 day') AS ts, count(*) FROM events GROUP BY (date_trunc('week', ts + INTERVAL '1 day') + INTERVAL '-1 day') ORDER BY 1
SELECT toStartOfWeek(ts, 0, $zone) AS week, count() FROM events GROUP BY week ORDER BY week
metabase: days
SELECT CAST(ts AS date) AS ts, sum(price) FROM events GROUP BY CAST(ts AS date) ORDER BY CAST(ts AS date)
SELECT toDate(ts, $zone) AS d, sum(price) FROM events GROUP BY d ORDER BY d
metabase: hour of the day
SELECT CAST(extract(hour FROM ts) AS integer) AS ts, count(*) FROM events WHERE kind <> 'view' GROUP BY 1 ORDER BY 1
SELECT toHour(ts, $zone) AS h, count() FROM events WHERE kind != 'view' GROUP BY h ORDER BY h
metabase: one quarter
SELECT count(DISTINCT site) FROM events WHERE date_trunc('quarter', ts) = '2023-04-01'
SELECT uniqExact(site) FROM events WHERE ts >= toDateTime('2023-04-01', $zone) AND ts < toDateTime('2023-07-01', $zone)
metabase: a custom column
SELECT source.country, sum(source.next) FROM (SELECT country, status + 1 AS next FROM events) source GROUP BY 1
SELECT country, sum(status + 1) FROM events GROUP BY country
superset: months
SELECT date_trunc('month', ts) AS ts, kind, sum(bytes) FROM events WHERE ts >= to_timestamp('2022-02-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US') GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 10000
SELECT toStartOfMonth(ts, $zone) AS m, kind, sum(bytes) AS s FROM events WHERE ts >= toDateTime('2022-02-01', $zone) GROUP BY m, kind ORDER BY s DESC LIMIT 10000
superset: hours
SELECT date_trunc('hour', ts) AS ts, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 10000
SELECT toStartOfHour(ts, $zone) AS h, count() AS n FROM events GROUP BY h ORDER BY n DESC LIMIT 10000
superset: the top averages of 300,000
SELECT user_id, avg(ms) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 100
SELECT user_id, avg(ms) AS a FROM events GROUP BY user_id ORDER BY a DESC LIMIT 100
superset: kilobytes
SELECT country, sum(bytes / 1024) FROM events GROUP BY 1
SELECT country, sum(bytes) / 1024 FROM events GROUP BY country
superset: seconds
SELECT country, avg(ms / 1000.0) FROM events GROUP BY 1
SELECT country, avg(ms / 1000) FROM events GROUP BY country
superset: to_char
SELECT to_char(ts, 'YYYY-MM') AS m, count(*) FROM events GROUP BY 1 ORDER BY 1
SELECT formatDateTime(toStartOfMonth(ts, $zone) AS m, '%Y-%m'), count() FROM events GROUP BY m ORDER BY m
tableau: one year
SELECT CAST(trunc(extract(month FROM ts)) AS integer) AS "mn:ts:ok", sum(ms) FROM events WHERE CAST(trunc(extract(year FROM ts)) AS integer) = 2023 GROUP BY 1
SELECT toMonth(ts, $zone) AS m, sum(ms) FROM events WHERE ts >= toDateTime('2023-01-01', $zone) AND ts < toDateTime('2024-01-01', $zone) GROUP BY m
tableau: months of a date
SELECT date_trunc('month', CAST(day AS timestamp)) AS "tmn:day:ok", sum(price * quantity) FROM events GROUP BY 1
SELECT toStartOfMonth(day) AS m, sum(price * quantity) FROM events GROUP BY m
tableau: a ratio for each row
SELECT country, sum(price / quantity) FROM events GROUP BY 1
SELECT country, sum(price / quantity) FROM events GROUP BY country
tableau: above the site's average
SELECT count(*) FROM events e, sites s WHERE e.ms > (SELECT avg(ms) FROM events i WHERE i.site = e.site) AND s.id = e.site AND s.plan = 'plan1'
SELECT count() FROM events e JOIN sites s ON s.id = e.site JOIN (SELECT site, avg(ms) AS a FROM events GROUP BY site) i ON i.site = e.site WHERE e.ms > i.a AND s.plan = 'plan1'
tableau: sites with an error
SELECT plan, count(*) FROM sites s WHERE EXISTS (SELECT 1 FROM events e WHERE e.site = s.id AND e.kind = 'error') GROUP BY 1
SELECT plan, count() FROM sites WHERE id IN (SELECT site FROM events WHERE kind = 'error') GROUP BY plan
