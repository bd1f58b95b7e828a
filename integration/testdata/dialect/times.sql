-- Like queries.sql, in each of several time zones.
SELECT placed, shipped, placed::date, shipped::timestamp, shipped::time, day::timestamp, day::timestamptz, placed::text FROM orders
SELECT id FROM orders WHERE placed BETWEEN '2024-03-09T07:30:00.001Z' AND '2024-11-03T05:30:00.999Z'
SELECT id FROM orders WHERE placed >= '2024-02-01' AND placed < TIMESTAMP '2024-03-10 02:00' OR placed < DATE '2022-01-01'
SELECT id, placed > day, day = placed::date, day < '2024-03-01 12:00'::timestamp, placed < '9999-12-31', day > '0001-01-01', placed > '1900-01-01' FROM orders
SELECT id FROM orders WHERE placed IN ('2024-03-09 07:30:00+00', '2024-02-29 12:00:00.5+00') OR placed::date = '2024-01-31'
SELECT coalesce(born, '9999-12-31'), born::timestamp, date_trunc('month', born), extract(year FROM born), extract(epoch FROM born) FROM customers
SELECT date_trunc('second', shipped), date_trunc('minute', shipped), date_trunc('hour', placed), date_trunc('day', placed), date_trunc('milliseconds', shipped) FROM orders
SELECT date_trunc('week', placed), date_trunc('MONTH', placed), date_trunc('quarter', shipped), date_trunc('year', day), date_trunc('decade', placed), date_trunc('day', placed, 'Asia/Tokyo') FROM orders
SELECT date_trunc('day', placed::timestamp), CAST(date_trunc('week', placed + INTERVAL '1 day') AS date) + INTERVAL '-1 day' FROM orders
SELECT date_trunc(CASE WHEN id < 4 THEN 'month' ELSE 'hour' END, placed) FROM orders
SELECT date_trunc('fortnight', placed) FROM orders
SELECT extract(year FROM placed), extract(month FROM placed), extract(day FROM placed), extract(hour FROM placed), extract(minute FROM placed), extract(second FROM shipped) FROM orders
SELECT extract(dow FROM placed), extract(isodow FROM day), extract(doy FROM placed), extract(week FROM placed), extract(isoyear FROM placed), extract(quarter FROM day), extract(century FROM day) FROM orders
SELECT extract(epoch FROM shipped), extract(epoch FROM placed::timestamp), extract(milliseconds FROM shipped), extract(microseconds FROM shipped), extract(timezone FROM placed) FROM orders
SELECT date_part('epoch', shipped), date_part('hour', placed), date_part('dow', day), CAST(extract(hour FROM placed) AS integer), CAST(trunc(extract(year FROM day)) AS integer) FROM orders
SELECT floor(extract(epoch FROM placed) / 300) * 300 AS "time", avg(weight) FROM orders GROUP BY 1 ORDER BY 1
SELECT date_trunc('hour', placed) + INTERVAL '5 minutes' * floor(extract(minute FROM placed) / 5), TIMESTAMP 'epoch' + id * INTERVAL '1 second' FROM orders
SELECT date_trunc('day', day + -extract(dow FROM day) * INTERVAL '1 DAY') FROM orders
SELECT placed + INTERVAL '1 month', placed + INTERVAL '1 day', placed + INTERVAL '24 hours', placed - INTERVAL '1 year 2 days 03:04:05.5', placed + '90 min' FROM orders
SELECT day + 1, 7 + day, day - qty, day - DATE '2024-01-01', day + INTERVAL '1 month', day - INTERVAL '1' HOUR, day + TIME '10:30' FROM orders
SELECT shipped - placed, placed - shipped, placed - day, (shipped - placed)::text, shipped - placed > INTERVAL '1 day' FROM orders
SELECT extract(epoch FROM shipped - placed), extract(day FROM shipped - placed), extract(hour FROM shipped - placed), date_part('minute', shipped - placed) FROM orders
SELECT age(shipped, placed), age(placed, TIMESTAMPTZ '2000-03-31 12:00'), age(DATE '2024-03-01', day), extract(year FROM age(day, DATE '1990-06-15')) FROM orders
SELECT placed + (shipped - placed), placed + qty * INTERVAL '1 day', placed + make_interval(days => qty, mins => 5), placed - weight * INTERVAL '1 hour' FROM orders
SELECT INTERVAL '1 month' * 1.5, INTERVAL '1 day' / 3, -INTERVAL '1 year -2 days', INTERVAL '1 day' + INTERVAL '-1 hour', INTERVAL '0', INTERVAL '-1 mon 3 days 100 hours', justify_hours(INTERVAL '50 hours') FROM one
SELECT INTERVAL '1 month' = INTERVAL '30 days', INTERVAL '36 hours' > INTERVAL '1 day', extract(epoch FROM INTERVAL '1 year 1 month'), greatest(INTERVAL '1 day', INTERVAL '25 hours') FROM one
SELECT t.took * 2, placed + t.took FROM (SELECT placed, CASE WHEN id < 4 THEN INTERVAL '1 month -1 day' ELSE shipped - placed END AS took FROM orders) t
SELECT placed AT TIME ZONE 'Asia/Tokyo', placed AT TIME ZONE 'UTC' AT TIME ZONE 'America/New_York', timezone('Europe/Paris', shipped), placed AT TIME ZONE 'CET', placed AT TIME ZONE '+02', placed AT TIME ZONE INTERVAL '2 hours' FROM orders
SELECT TIMESTAMP '2024-03-10 02:30' AT TIME ZONE 'America/New_York', TIMESTAMP '2024-11-03 01:30' AT TIME ZONE 'America/New_York', TIMESTAMP WITH TIME ZONE '2024-11-03 01:30' FROM one
SELECT placed AT TIME ZONE 'Mars/Olympus' FROM orders
SELECT to_timestamp(id * 86400.5), to_timestamp(extract(epoch FROM placed)), date_bin('15 minutes', placed, '2001-01-01'), date_bin('7 days', placed::timestamp, TIMESTAMP '2030-01-01 00:00:01') FROM orders
SELECT to_char(placed, 'YYYY-MM-DD HH24:MI:SS'), to_char(shipped, 'YY/MM HH12:MI:SS.MS US am'), to_char(day, 'Day, DD Month YYYY'), to_char(placed, 'FMDay FMDDth FMMonth Mon DY dy') FROM orders
SELECT to_char(placed, 'IYYY-"W"IW-ID Q DDD D WW W'), to_char(placed, 'YYYY-MM-DD"T"HH24OF'), to_char(placed::timestamp, 'YYYYMMDD') FROM orders
SELECT to_char(placed, 'YYYY-MM') AS month, count(*) FROM orders GROUP BY to_char(placed, 'YYYY-MM') ORDER BY month
SELECT to_date('2024-03-05', 'YYYY-MM-DD'), to_timestamp('2024-03-05 01:02:03.000004', 'YYYY-MM-DD HH24:MI:SS.US'), to_timestamp('5 Mar 24 1:02 PM', 'DD Mon YY HH12:MI AM'), to_date('202403', 'YYYYMM') FROM one
SELECT to_date(to_char(shipped, 'DD/MM/YYYY'), 'DD/MM/YYYY'), to_timestamp(day::text, 'YYYY-MM-DD') FROM orders
SELECT to_date('2024-02-30', 'YYYY-MM-DD') FROM one
SELECT make_date(2024, id::int, 15), make_timestamp(2024, 2, 29, 1, 2, 3.5), make_timestamptz(2024, 7, 1, 0, 0, 0), make_time(1, 2, 3) FROM orders
SELECT placed::time > '12:00', placed::time + INTERVAL '13 hours', placed::time - TIME '06:00', extract(hour FROM placed::time) FROM orders
SELECT now() > placed, current_date - day > 0, now()::date = current_date, localtimestamp = now()::timestamp, now() - INTERVAL '1 day' < current_timestamp, 'today'::date = current_date FROM orders
SELECT g, count(o.id) FROM generate_series(DATE '2024-03-08', DATE '2024-03-12', INTERVAL '1 day') g LEFT JOIN orders o ON date_trunc('day', o.placed) = g GROUP BY g
SELECT g FROM generate_series(TIMESTAMP '2024-01-31', '2024-05-01', '1 month') g, one
SELECT g::text FROM generate_series('2024-11-03 04:00+00'::timestamptz, '2024-11-03 08:00+00', '45 minutes') g, one
SELECT generate_series(min(day), max(day), INTERVAL '1 year')::date FROM orders
SELECT placed - (qty || ' days')::interval, (price || ' hour')::interval FROM orders
SELECT id FROM orders WHERE date_trunc('year', placed) = '2024-01-01' AND '2024-03-09' <= placed::date AND day::timestamptz < now() OR (shipped AT TIME ZONE 'Asia/Tokyo')::date IN ('2021-01-03', '2024-01-01')
SELECT to_char(placed, 'HH24 TZ tz'), to_char(shipped::timestamp, 'HH24TZ'), to_char(placed - INTERVAL '80 years', 'TZ') FROM orders
SELECT date_trunc('century', (day - 60000)::timestamp), date_trunc('decade', (day + 200000)::timestamp), date_trunc('decade', placed), extract(dow FROM day - 700000) FROM orders
SELECT make_date(1600 + qty, 2, 28), make_date(9999, 12, id::int), to_date('9999-12-3' || id % 2, 'YYYY-MM-DD'), DATE '9999-12-31' - qty, DATE '0001-01-01' + qty FROM orders
