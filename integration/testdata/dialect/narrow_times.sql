-- Like times.sql, for what is computed in a column's own type. The rows are at the types' ends and at changes of the clock.
SELECT id, date_trunc('minute', ts), date_trunc('hour', ts), date_trunc('day', ts), date_trunc('week', ts), date_trunc('month', ts), date_trunc('quarter', ts), date_trunc('year', ts) FROM readings
SELECT id, date_trunc('second', at), date_trunc('hour', at), date_trunc('day', at), date_trunc('week', at), date_trunc('quarter', at) FROM readings WHERE id <> 5
SELECT id, date_trunc('week', day), date_trunc('month', far::timestamp), date_trunc('week', far::timestamp), date_trunc('day', ts, 'Asia/Tokyo'), day::timestamptz::date, ts::date, at::date FROM readings
SELECT id, extract(year FROM ts), extract(quarter FROM at), extract(dow FROM ts), extract(week FROM ts), extract(hour FROM at), extract(second FROM ts), extract(millisecond FROM ts), extract(second FROM at), extract(timezone_minute FROM ts), extract(epoch FROM far), date_part('epoch', at), extract(century FROM at) FROM readings
SELECT id, floor(extract(epoch FROM ts) / 3600) * 3600, floor(extract(epoch FROM at) / 60) * 60, to_timestamp(floor(extract(epoch FROM ts) / 900) * 900), extract(epoch FROM at) * 1000, extract(epoch FROM at)::bigint, ceil(extract(epoch FROM at)), trunc(extract(epoch FROM at), 1) FROM readings
SELECT id, date_bin('15 min', ts, TIMESTAMPTZ '2001-01-01 00:07+00'), date_bin('1.5 s', ts, TIMESTAMPTZ '2001-01-01 00:00+00'), date_bin('1 hour', at, TIMESTAMPTZ '1950-01-01 00:00:00.25+00') FROM readings WHERE ts > '2002-01-01'
SELECT id, to_char(ts, 'YYYY-MM-DD HH24:MI:SS.MS Dy Mon'), to_char(at, 'FMDay, FMDDth FMMonth IYYY-IW Q'), to_char(day, 'YY/MM/DD HH12'), to_char(at, '"x"') FROM readings
SELECT date_trunc('week', ts + INTERVAL '1 day') + INTERVAL '-1 day', count(*) FROM readings GROUP BY 1
SELECT (date_trunc('week', at + INTERVAL '1 day')::date + INTERVAL '-1 day')::date, count(*) FROM readings WHERE id <> 5 GROUP BY 1
SELECT (ts - INTERVAL '1 day')::date, (ts + INTERVAL '1 day')::date, extract(day FROM date_trunc('day', ts) + INTERVAL '1 day'), count(*) FROM readings GROUP BY 1, 2, 3
SELECT date_trunc('hour', ts), extract(hour FROM date_trunc('hour', ts)), extract(epoch FROM date_trunc('hour', ts)) * 1000, count(*) FROM readings GROUP BY 1 HAVING date_trunc('hour', ts) > '2011-01-01'
SELECT date_trunc('day', ts)::timestamp, date_trunc('month', ts)::text, date_trunc('day', ts AT TIME ZONE 'America/Sao_Paulo') AT TIME ZONE 'America/Sao_Paulo', count(*) FROM readings GROUP BY 1, 2, 3
SELECT extract(hour FROM ts AT TIME ZONE 'Asia/Kathmandu'), date_trunc('hour', ts AT TIME ZONE 'Asia/Kathmandu'), count(*) FROM readings GROUP BY 1, 2
SELECT day::timestamptz, count(*) FROM (SELECT day FROM readings UNION ALL SELECT day + 1 FROM readings WHERE id > 3) t GROUP BY 1
SELECT to_char(ts, 'YYYY-MM'), count(*), count(DISTINCT ts::date), count(DISTINCT date_trunc('hour', at)) FROM readings GROUP BY 1
SELECT to_char(day, 'FMMMFMDD'), to_char(day, 'FMYYYY'), count(*) FROM (VALUES (DATE '2024-01-11'), (DATE '2024-11-01')) v (day), one GROUP BY 1, 2
SELECT id, count(*) OVER (PARTITION BY date_trunc('year', ts)), rank() OVER (PARTITION BY to_char(ts, 'Mon YYYY') ORDER BY id) FROM readings
SELECT date_trunc('year', ts), extract(month FROM ts), count(*) FROM readings GROUP BY ROLLUP (1, 2)
SELECT id FROM readings WHERE ts::date IN ('1969-12-31', '2010-11-06', '2011-12-30', '2017-10-15', '2018-02-17', '2106-02-07')
SELECT id FROM readings WHERE ts::date > '2010-11-06' AND ts::date <= '2011-12-30' OR ts::date >= '2024-11-03' AND ts::date < '9999-12-31'
SELECT id FROM readings WHERE at::date = '1969-12-31' OR at::date > '2297-01-01' OR at::date <= '1900-01-01' OR '2024-03-10' = at::date
SELECT id FROM readings WHERE date_trunc('month', ts) = '2024-03-01' OR date_trunc('week', ts) < '1970-01-01' OR date_trunc('year', ts) > '2024-01-01' OR date_trunc('day', ts) = '2018-02-17 00:00:01'
SELECT id FROM readings WHERE date_trunc('quarter', at) >= '2023-10-01 00:00:00.000001' AND date_trunc('day', at) <= '2024-04-01'
SELECT id FROM readings WHERE date_trunc('hour', ts) = '2024-11-03 06:00+00' OR date_trunc('hour', at) BETWEEN '2017-10-14 03:00+00' AND '2018-02-18 01:59+00'
SELECT id FROM readings WHERE date_trunc('month', ts::date) = DATE '2011-12-01' OR date_trunc('year', day::timestamp) >= '2149-01-01' OR (ts AT TIME ZONE 'UTC')::date = '2023-12-31'
SELECT id FROM readings WHERE extract(year FROM ts) = 2023 OR extract(year FROM ts) < 1970 OR extract(year FROM ts) > 2105.5 OR extract(year FROM day) = 2011
SELECT id FROM readings WHERE extract(year FROM ts) BETWEEN -5 AND 99999 AND (extract(year FROM at) >= 9999 OR extract(year FROM at) <= 1969 OR trunc(extract(year FROM far))::int = 2024)
SELECT id FROM readings WHERE extract(epoch FROM ts) <= 0 OR extract(epoch FROM ts) > 4294967294.5 OR extract(epoch FROM ts) = 1730611800 OR extract(epoch FROM ts) = 1730615400.5 OR extract(epoch FROM ts) < -1e30
SELECT id FROM readings WHERE extract(epoch FROM at) >= -0.001 AND extract(epoch FROM at) < 1325239200.0001 OR extract(epoch FROM at) > 1e11
SELECT id FROM readings WHERE extract(epoch FROM ts) > extract(epoch FROM TIMESTAMPTZ '2024-03-10 07:00+00') - 0.5 AND extract(year FROM ts) <= (SELECT 2023 + x FROM one)
SELECT id FROM readings WHERE ts > '1969-01-01' AND ts < '2200-01-01' AND ts <> '2024-11-03 05:30:00.5+00' AND ts >= '1970-01-01 00:00:00.5+00' AND ts <= '2106-02-07 06:28:14.9+00'
SELECT id FROM readings WHERE ts < '1969-01-01' OR ts >= '2106-02-07 06:28:15.5+00' OR ts = '1960-01-01' OR ts = TIMESTAMPTZ '2024-03-09 07:00+00' + INTERVAL '30 min' OR ts > (SELECT max(at) FROM readings WHERE id < 0)
SELECT id FROM readings WHERE day > DATE '1970-01-01' - 1 AND day <= DATE '2149-06-06' + 1 AND day NOT IN ('2011-12-30', '1950-01-01', '1970-01-04') AND day < TIMESTAMP '2024-03-10 00:00:01'
SELECT id FROM readings WHERE day >= TIMESTAMPTZ '2011-12-31 00:00' AND day < DATE '2017-07-15' + INTERVAL '3 months' OR day = TIMESTAMP '2024-04-01 00:00' OR far > TIMESTAMP '2299-12-30 12:00'
SELECT TIMESTAMPTZ '2024-01-31 02:30' + INTERVAL '1 month 10 days', TIMESTAMPTZ '2024-11-03 05:30+00' + INTERVAL '1 hour', TIMESTAMPTZ '2024-11-04 01:30' - INTERVAL '1 day', DATE '2024-03-31' - INTERVAL '1 month 1 s', DATE '2017-10-14' + 1, (TIMESTAMP '2017-10-15 00:30')::timestamptz, (TIMESTAMPTZ '2018-02-18 02:30+00')::date FROM one
SELECT to_timestamp('2024-03-10 02:30:00.250000', 'YYYY-MM-DD HH24:MI:SS.US'), to_timestamp('2024-11-03T01:30', 'YYYY-MM-DD"T"HH24:MI'), to_date('20240229', 'YYYYMMDD'), to_timestamp('2024 5.25', 'YYYY SS.MS'), to_date('2024/07', 'YYYY/MM') FROM one
SELECT id FROM readings WHERE ts >= (SELECT min(at) FROM readings WHERE id < 2) AND ts <= (SELECT at FROM readings WHERE id = 16) AND day > (SELECT min(far) FROM readings) AND NOT ts < (SELECT at FROM readings WHERE id = 1)
SELECT id FROM readings WHERE ts <= (SELECT at FROM readings WHERE id = 1) OR ts > (SELECT at FROM readings WHERE id = 16) OR ts < (SELECT at FROM readings WHERE id = 3)
SELECT id, date_trunc('hour', ts) + INTERVAL '15 min' * floor(extract(minute FROM ts) / 15), ts + small * INTERVAL '1 hour', at - INTERVAL '1 s' * tiny, ts - at, extract(epoch FROM at - ts), extract(epoch FROM ts - date_trunc('day', ts)), extract(epoch FROM n * INTERVAL '1 min') FROM readings
SELECT level, avg(extract(epoch FROM at - ts)), sum(extract(epoch FROM at)), sum(extract(second FROM ts)) FROM readings GROUP BY 1
SELECT id, day::timestamptz, date_trunc('hour', day), at::timestamp, at AT TIME ZONE 'America/Sao_Paulo', extract(timezone FROM at), date_trunc('minute', at), date_trunc('hour', at), extract(second FROM date_trunc('second', at)) FROM readings WHERE id NOT IN (4, 5, 6)
SELECT id, at::text, to_char(at, 'SSSS OF TZH:TZM TZ'), (at AT TIME ZONE 'Pacific/Apia')::text FROM readings WHERE id NOT IN (4, 5, 6)
SELECT date_trunc('hour', to_timestamp(floor(extract(epoch FROM b.at::timestamp) / 300) * 300)), count(*) FROM readings a LEFT JOIN readings b ON a.id = b.tiny AND b.id NOT IN (4, 5, 6) GROUP BY 1
SELECT s.m, s.w, count(*) FROM (SELECT date_trunc('month', ts) AS m, date_trunc('week', at + INTERVAL '1 day') - INTERVAL '1 day' AS w FROM readings WHERE id <> 5) s GROUP BY 1, 2
SELECT extract(year FROM m), m::date, extract(epoch FROM m)::bigint * 1000, count(*) FROM (SELECT date_trunc('quarter', at) AS m FROM readings) s WHERE m > '1971-01-01' GROUP BY m
WITH s AS (SELECT id, date_trunc('week', ts + INTERVAL '1 day') - INTERVAL '1 day' AS w FROM readings) SELECT a.w, b.w, c.w, count(*) FROM s a JOIN s b ON a.id = b.id + 1 LEFT JOIN s c ON c.id = a.id + 5 GROUP BY 1, 2, 3
SELECT x, count(*) FROM (SELECT x FROM (SELECT to_char(day, 'YYYY-MM "toYYYYMM(_t1.`day`) "') AS x FROM readings ORDER BY id LIMIT 9) a) b GROUP BY 1
SELECT to_char(ts, 'YYYY-MM'), to_char(at, 'Dy DD Mon YYYY HH24'), to_char(far, 'YYYY "Q"Q Month'), to_char(ts, 'YY-MM'), to_char(at, 'YYYY-MM Dy'), count(*) FROM readings GROUP BY 1, 2, 3, 4, 5
SELECT (extract(epoch FROM date_trunc('day', at)) * 1000)::bigint, date_trunc('hour', date_trunc('month', ts)), extract(second FROM date_trunc('year', at)), date_trunc('day', ts) - ts, count(*) FROM readings GROUP BY 1, 2, 3, 4
SELECT count(*) FILTER (WHERE id > 0) FROM (SELECT id, at FROM readings) s WHERE at > '1970-08-20 11:35:01+00' AND at <> '1969-12-31 23:59:59.5+00' AND at < '2290-01-01'
SELECT id, ts::time, (ts AT TIME ZONE 'Asia/Tokyo')::time, date_trunc('day', ts)::time, ts::time BETWEEN '00:00' AND '03:00' FROM readings
SELECT make_date(extract(year FROM day)::int, extract(month FROM far)::int, 1), floor((extract(month FROM ts) - 1) / 6), count(*) FROM readings GROUP BY 1, 2
SELECT g FROM one, generate_series(TIMESTAMPTZ '2017-03-09', TIMESTAMPTZ '2017-03-14 23:00', INTERVAL '1 day') g UNION ALL SELECT g FROM one, generate_series(DATE '2017-10-01', DATE '2017-11-12', INTERVAL '1 week') g UNION ALL SELECT g FROM one, generate_series(TIMESTAMPTZ '2017-03-09', TIMESTAMPTZ '2017-03-08 23:00', INTERVAL '1 day') g
SELECT id, generate_series(date_trunc('day', ts), ts + INTERVAL '3 days', INTERVAL '1 day') FROM readings WHERE id IN (4, 8, 10, 11)
SELECT date_trunc('day', day::timestamp) + (-extract(dow FROM day) * INTERVAL '1 day'), date_trunc('day', ts) - extract(isodow FROM ts) * INTERVAL '1 day', date_trunc('year', ts) + INTERVAL '6 months' * floor((extract(month FROM ts) - 1) / 6), day + tiny * INTERVAL '2 days', day - tiny % 13 * INTERVAL '1 month', count(*) FROM readings GROUP BY 1, 2, 3, 4, 5
SELECT id, date_trunc('day', ts)::timestamp + tiny * INTERVAL '1 day', (ts::date::timestamptz + INTERVAL '1 day')::timestamp - tiny % 3 * INTERVAL '1 month' FROM readings
SELECT date_trunc('year', at), date_trunc('day', ts), ts::date, level, grouping(level, ts::date), count(*) FROM readings GROUP BY ROLLUP (date_trunc('year', at), date_trunc('day', ts), ts::date), CUBE (level)
SELECT day, day::timestamp, to_char(day, 'YYYY-MM'), make_date(2000, 1, id), upper(level), count(*) FROM readings GROUP BY GROUPING SETS ((day), (day::timestamp, level), (to_char(day, 'YYYY-MM')), (make_date(2000, 1, id)), ())
SELECT id FROM (SELECT * FROM readings) s WHERE at < (SELECT DATE '1969-12-31' FROM readings LIMIT 1) OR at::date > (SELECT DATE '2290-01-01' FROM readings LIMIT 1)
SELECT id FROM (SELECT * FROM readings) s WHERE ts >= (SELECT at FROM readings WHERE id = 1) AND date_trunc('month', ts) <= DATE '1971-06-01' + 1
SELECT id FROM (SELECT * FROM readings) s WHERE at > to_timestamp(20000101) AND at::date < '2297-01-01'
SELECT id FROM (SELECT id, at, TIMESTAMPTZ '1969-12-31 23:59:59.5+00' AS low, DATE '1971-06-02' AS high FROM readings) s WHERE at > low AND at < high
SELECT at FROM readings GROUP BY at HAVING at > '1969-12-31 23:59:59.5+00' AND at < DATE '1990-01-01'
SELECT id, TIMESTAMP 'epoch' + n * INTERVAL '1 second', TIMESTAMPTZ '2024-03-10 01:00' + small * INTERVAL '1 hour', DATE '2000-02-29' + wide * INTERVAL '1 second', TIMESTAMP '2000-01-01 00:00:00.5' + tiny * INTERVAL '1 minute', TIMESTAMP 'epoch' - wide * INTERVAL '1 second' FROM readings
SELECT date_trunc('day', TIMESTAMP 'epoch' + bytes * INTERVAL '1 second'), date_trunc('month', TIMESTAMPTZ 'epoch' + big * INTERVAL '1 second'), count(*) FROM readings WHERE bytes < 1e10 AND big BETWEEN -1e9 AND 4e9 GROUP BY 1, 2
SELECT id, (TIMESTAMPTZ 'epoch' + n * INTERVAL '1 second')::date, extract(hour FROM TIMESTAMP 'epoch' + n * INTERVAL '1 second') FROM readings WHERE TIMESTAMP 'epoch' + n * INTERVAL '1 second' < '1970-01-02' OR n IS NULL
SELECT TIMESTAMP 'epoch' + big * INTERVAL '1 second' FROM readings
