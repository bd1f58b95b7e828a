-- Like queries.sql, on a table of its own: guards, frames, grouping sets and the rarer forms of functions.
CREATE TABLE g (a int, b int, c int NOT NULL, x numeric(7,2), s text)
INSERT INTO g VALUES (1,10,0,0,'abc'), (2,20,1,5,'12'), (3,NULL,1,2,'1'), (NULL,5,2,5,'2'), (9,7,2,1,'3')
SELECT a, sum(b) OVER (ORDER BY a RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM g
SELECT a, sum(b) OVER (ORDER BY a::bigint DESC RANGE 1 PRECEDING), sum(b) OVER (ORDER BY a NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM g
SELECT a, sum(b) OVER (ORDER BY c GROUPS 1 PRECEDING), count(*) OVER (ORDER BY c GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING), avg(x) OVER (ORDER BY c GROUPS CURRENT ROW EXCLUDE TIES) FROM g
SELECT a, sum(b) OVER (ORDER BY a ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW), first_value(b) OVER (ORDER BY a ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE GROUP), array_agg(s) OVER (ORDER BY a ROWS 2 PRECEDING EXCLUDE CURRENT ROW) FROM g
SELECT a, max(b) OVER (ORDER BY x RANGE BETWEEN 1.5 PRECEDING AND 0.5 PRECEDING), count(*) OVER (ORDER BY TIMESTAMP '2024-01-01' + a * INTERVAL '1 hour' DESC RANGE '90 min' PRECEDING), sum(c) OVER (ORDER BY a ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING) FROM g
SELECT c, sum(sum(b)) OVER (ORDER BY c GROUPS 1 PRECEDING EXCLUDE CURRENT ROW) FROM g GROUP BY c
SELECT count(*) FROM (SELECT c, sum(b) FROM g GROUP BY ROLLUP (c)) t
SELECT c, grouping(c) FROM g GROUP BY CUBE (c) HAVING grouping(c) > 0
SELECT * FROM (SELECT a, c FROM g GROUP BY ROLLUP (a, c)) t WHERE c IS NULL
SELECT c FROM g o GROUP BY c HAVING EXISTS (SELECT 1 FROM g i WHERE i.b = sum(o.b))
SELECT c FROM g o GROUP BY c HAVING EXISTS (SELECT 1 FROM g i WHERE i.a = sum(o.b))
SELECT c, (SELECT max(i.b) FROM g i WHERE i.a <= count(o.a)) FROM g o WHERE x > 0 GROUP BY 1
SELECT var_pop('nan'::float8), stddev_pop(a * 'inf'::float8), covar_pop(a, 'nan'::float8) FROM g WHERE a = 1
SELECT sum(CASE WHEN c > 0 THEN b / c END), avg(CASE WHEN c > 0 THEN x / c END), count(CASE WHEN c = 0 THEN NULL ELSE b / c END) FROM g
SELECT sum(b / c) FILTER (WHERE c > 0), min(x / c) FILTER (WHERE c > 0), array_agg(b / c ORDER BY b) FILTER (WHERE c > 0), string_agg((b / c)::text, ',' ORDER BY b) FILTER (WHERE c > 0) FROM g
SELECT sum(CASE WHEN s ~ '^\d+$' THEN s::int END), max(CASE WHEN s ~ '^\d+$' THEN s::numeric ELSE 0 END), avg(b::float8 / c) FILTER (WHERE c > 0), sum(CASE WHEN c > 0 THEN b::float8 / c END) FROM g
SELECT coalesce(c, s::numeric), coalesce(a, s::int), coalesce(b, 10 / c), CASE WHEN c > 0 THEN x / c END, CASE c WHEN 0 THEN 0 ELSE b / c END FROM g
SELECT a, sum(b / c) FILTER (WHERE c > 0) OVER (ORDER BY a), sum(coalesce(a, s::int)) OVER () FROM g
SELECT s::int FROM g WHERE CASE WHEN s ~ '^\d+$' THEN s::int > 1 END
SELECT a.a, b.b, s.v FROM g a, g b JOIN LATERAL (VALUES (a.a)) s (v) ON b.a = s.v
SELECT a, k, v FROM g CROSS JOIN LATERAL (VALUES ('b', b), ('c', c)) p (k, v)
SELECT o.a, l.b FROM g o LEFT JOIN LATERAL (SELECT b FROM g i WHERE i.c = o.c) l ON l.b > o.a
SELECT u.c, l.a FROM g l JOIN g r USING (c) AS u WHERE u.c = 0
SELECT rank(7) WITHIN GROUP (ORDER BY b), dense_rank(2, 5) WITHIN GROUP (ORDER BY c, b DESC), percent_rank(2) WITHIN GROUP (ORDER BY a NULLS FIRST), cume_dist(1) WITHIN GROUP (ORDER BY c) FROM g
SELECT (a, s || ' "x"', x, '')::text FROM g
SELECT regexp_split_to_array('a, b c', ',?\s*'), regexp_split_to_array(s || ',,é ', ',?\s*') FROM g
SELECT regexp_split_to_array('a, b c,', ',?\s*'), regexp_split_to_array(',a', ','), regexp_split_to_array('', ',')
SELECT make_timestamptz(2024, 1, c + 1, 12, 0, 0, '+02'), make_timestamptz(2024, 1, 1, 12, 0, 0, '-0330'), '2012-06-01 12:00 MSK'::timestamptz, make_timestamp(2010 + a, 6, 1, 0, 0, 0) AT TIME ZONE 'MSK' FROM g
SELECT regexp_instr(s || 'é1b', '\d|b', 1, 2), regexp_substr(s || 'b7', '([a-z])(\d)', 1, 1, '', 2), regexp_count(s || '11', '1', 2), regexp_replace(s || 'x1x', 'x|1', '<\&>', 2, 2) FROM g
SELECT substring(s || 'def' SIMILAR '%#"[b-e]+#"_' ESCAPE '#'), format('%5s|%-4L|%*s|', s, a, c - 4, b), concat_ws('-', VARIADIC ARRAY[a, b]) FROM g
SELECT format('%5s|%-4L|%*s|', 'é', 1, -3, 'x')
SELECT INTERVAL '1 2:03:04.56' DAY TO MINUTE, INTERVAL '2:03' MINUTE TO SECOND, INTERVAL '1.235' SECOND(2), justify_days(b * INTERVAL '7 days'), justify_interval(INTERVAL '1 mon' - a * INTERVAL '1 hour') FROM g
SELECT (DATE '2024-01-01' + a, DATE '2024-01-01' + b) OVERLAPS (DATE '2024-01-03', INTERVAL '5 days') FROM g
SELECT to_date('2024 ' || b, 'YYYY DDD'), to_timestamp('3 Feb 24 01:02 P.M. -03:30', 'DD Mon YY HH:MI P.M. TZH:TZM'), to_date('2024' || a + 10 || '3', 'IYYYIWID'), DATE 'J2451187', DATE '03/04/2024' FROM g
SELECT to_date('2024-' || s, 'YYYY-MM') FROM g
SELECT to_timestamp('2024-01-01 15', 'YYYY-MM-DD HH') FROM g
SELECT substring(convert_to(s, 'utf8') FROM 2), btrim(convert_to(s, 'utf8'), 'a1'), overlay(convert_to(s, 'utf8') PLACING '\x00' FROM 1), get_byte(convert_to(s, 'utf8'), 0), sha224(convert_to(s, 'utf8')) FROM g
SELECT s ~ '\m1', regexp_replace(s, '\d\M', '#'), initcap(s) FROM g
SELECT n FROM g, (SELECT 'randCanonical(' AS n) w WHERE a = 1
CREATE TABLE odd ("a DEFAULT b" int NOT NULL, n int DEFAULT 7)
INSERT INTO odd (n) VALUES (1)
CREATE TABLE listed AS SELECT ARRAY[a] AS list, s::varchar(5) AS code FROM g
SELECT * FROM listed
CREATE TABLE spans (span interval, code char(4), data bytea)
INSERT INTO spans VALUES ('1 mon -2 days 03:00', 'ab', '\x005cff41'), (NULL, NULL, NULL), (2 * INTERVAL '1 day', 'é', '')
SELECT span, DATE '2024-01-31' + span, code, code || '|', encode(data, 'escape') FROM spans WHERE code <> 'x  ' ORDER BY span
SELECT sum(span), string_agg(data, ',' ORDER BY code) FROM spans
SELECT to_char(DATE '2024-01-31' + a, 'Y,YYY RM IDDD FF2 A.D. a.m.'), date_part('julian', DATE '2024-01-31' + a), DATE '1999.008', regexp_like(E'x\n' || s, '^1', 'n') FROM g
SELECT a, sum(b) OVER (ORDER BY a RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING EXCLUDE CURRENT ROW) FROM g
SELECT span * 0.3, span / 10, INTERVAL '1 year 2 mon -7 days 9 hours' * 0.3, span > INTERVAL '170000000 years' FROM spans
SELECT regexp_instr('x' || s || '42', '(.)((\d)2)', 1, 1, 0, '', 3), regexp_like(s || E'\nd', '.d', 'n') FROM g
SELECT a, b FROM g ORDER BY (c, a) DESC
SELECT INTERVAL 'P00030207T041516', INTERVAL 'P1.5e2D', INTERVAL 'P3T7.25', INTERVAL 'P2DT-010203', a FROM g
SELECT INTERVAL 'P1Y2', a FROM g
SELECT INTERVAL '-9223372036854775808 us ago', a FROM g
SELECT DATE '25/03/2021', a FROM g
SELECT DATE '25/03/2021'
SELECT TIMESTAMP '25.03.2021 10:00'
SELECT DATE '03/25/2021', a FROM g
SELECT TIMESTAMP '294277-01-02', a FROM g
SELECT to_date('2023 x07 x09', 'YYYYxMMxDD'), a FROM g
SELECT to_date('2023x07x09', 'YYYYxMMxDD'), to_timestamp('2023-07-09T08', 'YYYY-MM-DD"T"HH24"h"MI'), a FROM g
SELECT s::bytea, ('\x0aF' || a)::bytea, nullif(s, '1')::bytea FROM g
SELECT DISTINCT ON (c) c, a FROM g ORDER BY a, c
SELECT DISTINCT ON (c, b) c, a FROM g ORDER BY c, a
SELECT DISTINCT ON (c, b) c, b FROM g ORDER BY b
SELECT DISTINCT ON (g.c, 2) c AS k, a > 1, a FROM g ORDER BY a > 1, k, a
SELECT DISTINCT ON ((SELECT max(x) FROM one) + c) a FROM g ORDER BY (SELECT max(x) FROM one) + c, a
SELECT array_agg(DISTINCT c ORDER BY a) FROM g
SELECT array_agg(DISTINCT c ORDER BY g.c DESC), string_agg(DISTINCT c::text, '-' ORDER BY c::text) FROM g
CREATE TABLE reals (k int, r real)
INSERT INTO reals VALUES (1, 3e38), (1, 3e38), (2, 'Infinity'), (2, 1), (3, NULL), (4, 1.5), (4, 2), (5, 'NaN')
SELECT sum(r) FROM reals WHERE k = 1
SELECT k, sum(r), sum(r) * 2, sum(DISTINCT r) FILTER (WHERE r > 1) FROM reals WHERE k > 1 GROUP BY k
SELECT k, sum(r) OVER (PARTITION BY k) FROM reals WHERE k > 1
SELECT sum(r) FROM reals WHERE k > 5
CREATE TABLE long_spans (k int NOT NULL, n bigint NOT NULL, f float8, span interval)
INSERT INTO long_spans VALUES (1, 18446744073710, 3e9, '2000000000 days'), (1, 9223372036854, 1e9, '1000000000 days'), (2, 2147483648, 'NaN', '2000000000 mons'), (2, 2147483647, 1, '2000000000 mons'), (3, 3, -1.5, '2000000000 hours'), (3, -2, NULL, '1000000000 hours'), (4, 1700000000, 2, '1 mon -2 days 03:00'), (4, -5, 2, '1 mon -2 days 03:00'), (4, 0, 0.5, NULL), (4, 7, 3, '-1 year 5 days -00:00:01'), (5, 1, 1, NULL), (6, 1, 1, '-2147483648 days')
SELECT n * INTERVAL '1 second' FROM long_spans WHERE n > 1e13
SELECT TIMESTAMP 'epoch' + n * INTERVAL '1 second' FROM long_spans WHERE n > 1e13
SELECT (n || ' seconds')::interval IS NULL FROM long_spans WHERE n < 1e13
SELECT n, n * INTERVAL '1 second', INTERVAL '-1 ms' * n FROM long_spans WHERE n < 1e13 AND n <> 9223372036854
SELECT TIMESTAMP 'epoch' + n * INTERVAL '1 second', date_trunc('day', TIMESTAMPTZ 'epoch' + n * INTERVAL '1 second') FROM long_spans WHERE k > 1
SELECT n * INTERVAL '1 day' FROM long_spans WHERE n = 2147483648
SELECT n * INTERVAL '1 month' FROM long_spans WHERE n = 2147483648
SELECT n * INTERVAL '1 day', -(n * INTERVAL '1 month'), n::numeric(30) * INTERVAL '1 day' FROM long_spans WHERE n < 2147483648
SELECT 5 * INTERVAL '1 day', k FROM long_spans WHERE k = 5
SELECT 2000000000 * INTERVAL '2 days', k FROM long_spans WHERE k = 5
SELECT f * INTERVAL '1 day' FROM long_spans WHERE f = 3e9
SELECT f * INTERVAL '1 month' FROM long_spans WHERE f = 3e9
SELECT f * INTERVAL '1 hour' FROM long_spans WHERE n = 2147483648
SELECT span / 0.25 FROM long_spans WHERE k = 1
SELECT span * k FROM long_spans WHERE k = 2
SELECT span * k FROM long_spans WHERE k = 3
SELECT span * n, span * f, -span, span + span - n * INTERVAL '1 min', make_interval(days => k, secs => f) + span FROM long_spans WHERE k IN (4, 5) AND n < 100
SELECT span + span FROM long_spans WHERE k = 1
SELECT span + span FROM long_spans WHERE k = 2
SELECT span - -span FROM long_spans WHERE k = 3
SELECT -span FROM long_spans WHERE k = 6
SELECT n * INTERVAL '1 day' + k * INTERVAL '1 day' FROM long_spans WHERE n = 2147483647
SELECT sum(span) FROM long_spans WHERE k = 1
SELECT sum(span) FROM long_spans WHERE k = 2
SELECT avg(span) FROM long_spans WHERE k = 3
SELECT sum(DISTINCT span) FROM long_spans WHERE k = 3
SELECT k, sum(span), avg(span), sum(DISTINCT span), sum(f * INTERVAL '1 day'), sum(n * INTERVAL '1 s') FILTER (WHERE n < 0), sum(DISTINCT k * INTERVAL '-1 mon 1 hour'), sum(INTERVAL '0'), avg(INTERVAL '1 day') FROM long_spans WHERE k IN (4, 5) GROUP BY k
SELECT n, sum(span) OVER (ORDER BY n), avg(n * INTERVAL '1 s') OVER (ORDER BY n ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM long_spans WHERE k = 4
SELECT CASE WHEN n < 1e9 THEN n * INTERVAL '1 day' END, CASE WHEN k = 4 THEN span + span END FROM long_spans
SELECT sum(span), sum(n * INTERVAL '1 day') FROM long_spans WHERE k > 6
