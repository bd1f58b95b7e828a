-- Like queries.sql, for numbers in a column's own type, parts of JSON, and subqueries that need no domain. Every digit counts.
SELECT id, tiny + 1, tiny - 255, tiny * 100, small + 1, small * small::int, wide + wide, wide * -2, wide - 4294967295, n::bigint * n, -n::bigint, tiny * wide FROM readings
SELECT id, wide / 7, wide / 1, tiny / 200, small / 200, n / 3, big / 2, wide % 60, tiny % 200, small % 200, n % 7, big % 10, bytes % 1000, n / -3 FROM readings
SELECT tiny * tiny FROM readings
SELECT small + small FROM readings
SELECT n + 1 FROM readings
SELECT wide * wide FROM readings
SELECT big - 1 FROM readings
SELECT wide::int FROM readings
SELECT id, n * 1.5, n + 0.25, tiny * 0.001 - 1, bytes + 1, bytes * 8, amount + share, amount * share, amount % 0.7, (wide * 0.5)::bigint, round(n * 0.125, 2), trunc(n * 0.125, 1), ceil(n * 0.001) FROM readings
SELECT id, floor(n / 1000.0), ceil(n / 1000.0), round(n / 1000.0), trunc(n / 1000.0), (n / 1000.0)::int, floor(amount / 0.5), round(amount / 5), round(share / 0.0002), floor(bytes / 3), round(bytes / 1024), div(bytes, 3), div(amount, 0.03) FROM readings
SELECT id, amount / share, share / 7, n / share, 1 / share, bytes / 1024, bytes / share, big / 3.0, tiny / 255.0, 100.0 * (tiny + 1) / nullif(wide % 1000, 0), (amount + 3) / nullif(amount + 1, 0) FROM readings
SELECT amount / tiny FROM readings
SELECT id, amount::float8, share::float8, big::float8, bytes::float8, n * 0.1::float8 / 3 + tiny FROM readings
SELECT level, sum(bytes / 1024), sum(n / 1000.0), sum(amount / 8), sum(share / 0.25), sum(big / 16.0), sum(wide / 60.0), sum(amount / share), avg(n / 1000.0) FROM readings GROUP BY 1
SELECT id, sum(bytes / 1024), sum(n / 1000.0), sum(amount / 8), sum(share / 0.25), sum(big / 16.0) FROM readings GROUP BY 1
SELECT sum(amount / 8) FILTER (WHERE id IN (3, 4)), sum(amount / 8) FILTER (WHERE id IN (3, 11)), sum(n / 10.0) FILTER (WHERE id < 0), sum(DISTINCT tiny / 2.0), count(n / 2.0) FROM readings
SELECT id, sum(bytes / 1024) OVER (ORDER BY id ROWS 1 PRECEDING), avg(amount) OVER (ORDER BY id ROWS 1 PRECEDING) FROM readings
SELECT tiny, avg(tiny), avg(wide), avg(n), avg(big), avg(bytes), avg(amount), avg(share), sum(wide), sum(tiny * 1.0), sum(amount), sum(extract(hour FROM ts)) FROM readings GROUP BY 1 ORDER BY avg(n) DESC
SELECT avg(n), avg(amount), sum(bytes / 1024), count(*) * 100 FROM readings WHERE id < 0
SELECT tiny, tiny + small, floor(n / 1000.0) * 1000, floor(n / 1000.0) * 1000 + 1, count(*) FROM readings GROUP BY tiny, tiny + small, floor(n / 1000.0) * 1000
SELECT n * 0, tiny / 2 * 2, (tiny * 0.5)::int, count(*) FROM readings GROUP BY 1, 2, 3
SELECT t.next * 2, t.half - 1, u.tiny + 1 FROM (SELECT tiny + 1 AS next, wide / 2 AS half, id FROM readings) t LEFT JOIN readings u ON u.id = t.id + 10
SELECT id, n > 0.5, n = 1.0, n <> 1.5, n <= -1e30, wide >= 4294967294.5, amount < (SELECT avg(share) FROM readings), share = 3::numeric(30, 20), n * 0.5 = 750, tiny < NULL::numeric FROM readings
SELECT id FROM readings WHERE wide / 60 = 1 OR wide + 1 = 4294967296 OR wide % 60 = 59 OR wide * 2 < 1 OR wide > 2147483647.5 AND wide < 2147483648.5
SELECT id FROM readings WHERE amount BETWEEN 0.005 AND 2.5 OR amount >= 9999999999999.985 OR share = -2.50000000000000000000
SELECT level, level = 'low', CASE WHEN level = 'high' AND id > 5 THEN 1 END, count(*) FILTER (WHERE level <> 'none'), count(DISTINCT level) FROM readings GROUP BY 1, 3 ORDER BY 1, 3
SELECT id FROM (SELECT * FROM readings) r WHERE level NOT IN ('low', 'none') AND level = ANY('{high,other,NULL}') AND level <> 'low' AND r.labels ->> 'os' = 'mac'
SELECT id, labels ->> 'os', labels -> 'x', labels ->> 'x', counts ->> 'a', counts -> 'a', counts -> 'a' ->> 'b', place ->> 'city', place -> 'zip', place ->> 'zip', place ->> 'none', labels::jsonb #>> '{os}' FROM readings
SELECT id, body ->> 'kind', body -> 'kind', body -> 'v', body -> 'o' ->> 'p', body -> 'o' -> 'r' ->> 1, body #>> '{v,w}', body -> 'o', body ->> 'none', body ->> 'o.p' FROM readings
SELECT body ->> 'v', labels ->> 'os', count(*) FROM readings WHERE id % 5 <> 0 GROUP BY 1, 2
SELECT id, EXISTS (SELECT FROM orders o WHERE o.customer_id = r.n), NOT EXISTS (SELECT FROM orders o WHERE r.n = o.customer_id AND o.qty = r.tiny + 2), EXISTS (SELECT FROM orders o WHERE o.customer_id = r.n AND o.id = r.n) FROM readings r
SELECT id FROM readings r WHERE NOT EXISTS (SELECT FROM readings o WHERE o.n = r.n AND o.share = r.share AND o.id > 11) AND r.id > 2
SELECT id, EXISTS (SELECT FROM readings o WHERE o.tiny = r.tiny AND o.n <> r.n), EXISTS (SELECT FROM readings o WHERE o.tiny = r.tiny AND r.at < o.at), EXISTS (SELECT FROM readings o WHERE o.level = r.level AND o.share <= r.amount) FROM readings r
SELECT id, (SELECT count(*) FROM readings o WHERE o.bytes = r.n), (SELECT max(o.id) FROM readings o WHERE o.day = r.ts::date), (SELECT min(id) FROM readings o WHERE o.ts = r.at), (SELECT sum(o.id) FROM readings o WHERE o.tiny % 7 = r.small) FROM readings r
SELECT id FROM readings r WHERE r.tiny > 0 AND (SELECT 100 / sum(o.tiny) FROM readings o WHERE o.tiny = r.tiny) > 0
SELECT r.id FROM readings r, customers c WHERE r.amount > (SELECT avg(amount) FROM readings i WHERE i.tiny = r.tiny) AND c.id = r.id AND c.city = 'Paris' AND r.id < 5
SELECT r.id, c.id FROM readings r, customers c WHERE EXISTS (SELECT FROM orders o WHERE o.id > r.id AND o.qty > c.id) AND c.id = r.id
SELECT tiny, (SELECT count(*) FROM orders o WHERE o.qty = r.tiny), EXISTS (SELECT FROM orders o WHERE o.qty = r.tiny) FROM readings r WHERE id > 2 GROUP BY 1
SELECT id FROM customers c WHERE c.id < 4 AND EXISTS (SELECT FROM orders o WHERE o.customer_id = c.id AND o.qty < 7 AND o.price > (SELECT avg(amount) FROM readings r WHERE r.tiny = o.qty AND r.id > 2))
SELECT id, n / 9999.0, n / 0.9999, wide / 10000.0, amount / 99.99, share / 0.0010, n * 0.001 / 1, big / -7.0, small / 149.0 FROM readings
SELECT id, ratio * 2::float8 / 4, -(id * 0.0::float8) * 5, sqrt(id), ln(id) FROM docs
SELECT big * 1e300::float8 FROM readings
SELECT sqrt(n) FROM readings
SELECT id, CASE WHEN n > 0 THEN ln(n) END, coalesce(n, sqrt(small - 2)), CASE WHEN big BETWEEN -9 AND 9 THEN big * 1e300::float8 END FROM readings WHERE n IS NOT NULL
-- ClickHouse compiles an aggregate at its fourth use.
SELECT level::text || 'a', min(at), max(at), min(amount), max(amount) FROM readings GROUP BY 1
SELECT level::text || 'b', min(at), max(at), min(amount), max(amount) FROM readings GROUP BY 1
SELECT level::text || 'c', min(at), max(at), min(amount), max(amount) FROM readings GROUP BY 1
SELECT level::text || 'd', min(at), max(at), min(amount), max(amount) FROM readings GROUP BY 1
SELECT level::text || 'e', min(at), max(at), min(amount), max(amount) FROM readings GROUP BY 1
SELECT id, (amount / 2) % 1000, (tiny / 2.5) % 3, amount % 0.07, share % nullif(amount, 0) FROM readings
SELECT n / -1 FROM readings
SELECT small / (tiny - 1)::smallint FROM readings WHERE tiny <> 1
SELECT id, n / -1, n / nullif(small, 0) FROM readings WHERE id > 1
SELECT id, n / 100.0, n / 0.5, tiny / 8.0, amount / 4, n / 100.0 * amount, 1 - n / 100.0, (1 - n / 100.0) * share + tiny / 2.0, (n / 4.0) % 3, round(n / 8.0 * tiny, 2), (n / 1000.0)::float8, (tiny / 4.0 + 0.25)::int, n / 8.0 > 3.125 FROM readings
SELECT level, sum(amount * (1 - coalesce(n, 0) / 100.0)), avg(tiny / 4.0 + 1), max(n / 1000.0), sum(DISTINCT tiny / 4.0 * 2) FROM readings GROUP BY 1
SELECT n / 100.0 * 2, count(*) FROM readings GROUP BY n / 100.0
SELECT n / 100.0 * 2, count(*) FROM readings GROUP BY n / 100.0 * 2
SELECT id, sum(amount) / nullif(sum(tiny), 0), round(sum(amount) / nullif(sum(share), 0), 3), round(avg(n), 0), round(avg(amount), 1), round(round(avg(share), 3), 2), sum(bytes) / 1e-10, 1 / nullif(sum(bytes) * 1e9, 0) FROM readings GROUP BY 1
SELECT id, sum(amount) / sum(tiny) FROM readings GROUP BY 1
SELECT id, sum(amount) / nullif(sum(share), 0) + 0, (sum(bytes) + 1e18) / (sum(bytes) + 7) * 1, CASE WHEN sum(tiny) <> 0 THEN sum(amount * amount) / sum(tiny * amount + 1) END FROM readings GROUP BY 1
SELECT id, CASE WHEN 0 = 0 THEN NULL ELSE n / 0.0 END, CASE WHEN tiny > 0 THEN amount / tiny END, NULL::int / 3.0 FROM readings
SELECT a::numeric(13, 0) / b::numeric(15, 3), a::numeric(30, 2) / b::numeric(9, 3), a::numeric(15, 2) / b::numeric(9, 3), a::numeric(40, 8) / b::numeric(30, 3) FROM one, (VALUES (0.00), (0.01), (1), (1.99), (2), (9999), (10000), (19999.99), (20000), (99999999), (-200000000), (999999999999.99)) x (a), (VALUES (0.001), (0.5), (1), (-1.999), (9999), (10000), (19999.999)) y (b)
SELECT f, round(f::numeric, 0), round(f::numeric, 1), round(f::numeric, 2), (-f)::numeric(30, 3) FROM one, (VALUES (0::float8), (0.15), (0.25), (0.5), (2.675), (1.005), (1.0005), (0.14999999999999997), (0.1499999999999996), (0.1499999999999994), (0.149999999999), (0.49999999999999994), (-0.004), (99999999999.995), (1e13), (3283916239568.635), (123456789012345.67), (1234567890123456789), (1e-300), (NULL)) x (f)
SELECT round((n * 0.005::float8)::numeric, 2), count(*) FROM readings GROUP BY round((n * 0.005::float8)::numeric, 2)
SELECT id, (counts ->> 'a')::int, (counts ->> 'a')::numeric + 0.5, (counts ->> 'none')::float8, (place ->> 'zip')::bigint FROM readings
SELECT id, share / 3 / (id - 1), avg(share) / (id - 1) FROM readings GROUP BY 1, share
SELECT id, sum(bytes) * 8 / 60 / 1000, 100 * (sum(amount) / 7) - 0.5, 1.25 + avg(n), round(avg(share) * 100, 1) / 3, 2 - avg(tiny), avg(tiny) / avg(id), avg(n) * NULL, round(avg(amount) * -0.001, 2), 1 / (sum(bytes) + 1e15), -avg(n) FROM readings GROUP BY 1
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY n), percentile_disc(0.25) WITHIN GROUP (ORDER BY share DESC), mode() WITHIN GROUP (ORDER BY tiny), array_agg(DISTINCT small ORDER BY small DESC), array_agg(n ORDER BY n), string_agg(DISTINCT level, ',' ORDER BY level) FILTER (WHERE id > 1), array_agg(bytes ORDER BY bytes) FILTER (WHERE id < 0) FROM readings
SELECT array_agg(f ORDER BY f), array_agg(f ORDER BY f DESC), percentile_disc(1) WITHIN GROUP (ORDER BY f) FROM one, (VALUES (1::float8), ('NaN'), ('-Infinity'), (0.5)) x (f)
SELECT id, substring(level FROM 'i(g)'), substring(level FROM 'l(x?)'), substring(level FROM 'o.'), substring(level FROM '(z)?ow'), substring(labels ->> 'os' FROM '(.+)c') FROM readings
SELECT level, upper(level), count(*) FROM (SELECT level FROM (SELECT * FROM readings) a) b WHERE level <> 'none' GROUP BY 1
WITH r AS (SELECT level, n FROM readings) SELECT a.level, b.level, sum(a.n) FROM r a LEFT JOIN r b ON a.n = b.n + 1 GROUP BY 1, 2
SELECT id, -tiny, -wide, -(tiny * 0.5), -extract(dow FROM day), -(-(small + 0)) FROM readings
SELECT -small FROM readings
SELECT r::numeric, f::numeric, round(f::numeric) FROM one, (VALUES (1097.625::real, 293053730311552.5::float8), (12345.25, 293053730311553.5), (100000.5, 0.1), (1.1, 1e22)) x (r, f)
SELECT t::numeric, t::numeric * 1.0, t::numeric / 3, round(t::numeric, x * 2), greatest(t::numeric / 4, 1.50, NULL), least(t::numeric, 2) FROM one, (VALUES ('8.80'), ('1'), (' -0.50 '), ('1.25e1'), ('1e-3'), ('12E2'), (NULL)) v (t)
SELECT avg(coalesce((counts ->> 'a')::numeric, 0)), sum((body ->> 'v')::numeric) FILTER (WHERE id IN (1, 3)) FROM readings
