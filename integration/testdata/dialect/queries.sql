-- Each line gives the same names, types and rows in PostgreSQL and through
-- clickrunner, or fails in both. Rows are compared in order if the line has an
-- ORDER BY outside brackets.

-- Columns and names
SELECT * FROM customers
SELECT * FROM orders
SELECT * FROM docs
SELECT o.*, c.name FROM orders o JOIN customers c ON c.id = o.customer_id
SELECT shop.orders.id, "shop"."orders"."status" FROM shop.orders
SELECT ID, Status AS Upper, qty AS "Mixed Case", price "sum:price:ok" FROM ORDERS
SELECT "CamelCase" FROM docs
SELECT id + 1, -id, id::text, upper(status), CASE WHEN id > 1 THEN 1 END, 'x', NULL, true, (SELECT 1), coalesce(note, '') FROM orders
SELECT id, id, id AS id FROM orders
SELECT qty + 1 AS qty, qty * 2 AS twice FROM orders WHERE qty > 2
SELECT sum(qty) AS qty FROM orders WHERE qty > 2 HAVING sum(qty) > 0
SELECT status AS id, id AS status FROM orders WHERE id < 4 ORDER BY status DESC
SELECT -id AS id FROM orders ORDER BY id
SELECT -id AS id FROM orders ORDER BY id + 0
SELECT id % 2 AS id, count(*) FROM orders GROUP BY id
SELECT a, b FROM (SELECT id, qty FROM orders) t(a, b)
SELECT "_"."id" FROM (SELECT "_"."id" FROM (SELECT id FROM orders) "_" WHERE "_"."id" > 2) "_" LIMIT 1000001
TABLE one
SELECT 1 AS a, 2.50, 3e2, 9999999999, 99999999999999999999, -2147483648, .5 FROM one
SELECT E'a\tb', 'a\tb', $$it's$$, U&'\00e9', 'it''s' FROM one
SELECT id FROM orders ORDER BY 3
SELECT id FROM orders GROUP BY 2
SELECT * FROM absent

-- Integers
SELECT 5 / 2, -5 / 2, 5 % -3, -5 % 3, 1 / 3 FROM one
SELECT id / 2, qty / 2, qty / -2, qty % -2, customer_id / 2 FROM orders
SELECT qty - 10, qty * qty::int, -qty, abs(qty - 10) FROM orders
SELECT id / (qty - qty) FROM orders
SELECT id % 0 FROM orders
SELECT CASE WHEN qty = 0 THEN NULL ELSE id / qty END, id / nullif(qty, 0) FROM orders
SELECT coalesce(id, 1 / (id - id)), nullif(id, id) / 0 FROM orders
SELECT 2147483647 + x FROM one
SELECT 9223372036854775807 + x FROM one
SELECT qty * qty FROM orders
SELECT 2147483647::bigint + x, 4611686018427387904 * -2 * x FROM one
SELECT id & 3, id | 8, id # 5, ~id, id << 2, id >> 1, -qty >> 1, 1 << 31 FROM orders
SELECT mod(id, 3), div(price, 2), sign(price), sign(weight), @ price FROM orders
SELECT views + 1, views - 11, views % 4, views * 2, views / 4 FROM orders
SELECT id FROM orders WHERE views = 18446744073709551615 OR views IN (7, 12) OR views < 0.5

-- Numerics and floats
SELECT price + discount, price - 1, price * qty, price * discount, price % 3 FROM orders
SELECT price / 3, 1 / price, price / nullif(discount, 0), id / 7.0 FROM orders
SELECT 1.0 / 3, 10.0 / 3, 2 / 3.0, 100000 / 7.0, 0.001 / 7 FROM one
SELECT 0.1 + 0.2, 0.1 + 0.2 = 0.3, 0.1::float8 + 0.2::float8, 1.10 * 1.10 FROM one
SELECT price / 0 FROM orders
SELECT weight / 0 FROM orders
SELECT id / weight FROM orders
SELECT id / nullif(weight, 0), weight * qty, weight + price, weight / 2 FROM orders
SELECT round(price), round(price, 1), round(price, -1), round(price, 4), trunc(price, 1), floor(price), ceil(price) FROM orders
SELECT round(weight), trunc(weight), floor(weight), ceiling(weight), round(id), floor(qty) FROM orders
SELECT round(2.5), round(-2.5), round(2.5::float8), round(3.5::float8), round(price, qty % 3) FROM orders
SELECT round(100.0 * qty / 7, 2), round(weight::numeric, 1), round((price / 7)::numeric, 3) FROM orders
SELECT price::int, weight::int, 2.5::int, (-2.5)::int, 2.5::float8::int, discount::smallint FROM orders
SELECT price::float8, discount::real, weight::real, id::float8, weight::numeric FROM orders
SELECT price::numeric(8, 1), weight::numeric(10, 2), id::numeric(5, 2), '1.555'::numeric(4, 2) FROM orders
SELECT price::numeric(4, 1) FROM orders
SELECT price::smallint FROM orders
SELECT views::bigint FROM orders
SELECT sqrt(id), exp(1.0 * id), ln(id), log(id), log(2, id::numeric), power(id, 2), id ^ 0.5, price ^ 2, cbrt(qty) FROM orders
SELECT log(100.0), sqrt(2.0), pi(), degrees(id), sin(id), atan2(id, 2), acos(0.5) FROM orders
SELECT sqrt(-x) FROM one
SELECT ln(x - 1) FROM one
SELECT width_bucket(weight, 0, 4, 4) FROM orders
SELECT id, ratio > 1, ratio < 1, ratio = ratio, ratio >= 'NaN', ratio <> 0.1, ratio = 0.1::real, ratio * 2, ratio + ratio FROM docs
SELECT id FROM docs WHERE ratio > 1 OR 0 > ratio
SELECT id FROM docs ORDER BY ratio
SELECT id FROM docs ORDER BY ratio DESC
SELECT id FROM docs ORDER BY ratio NULLS FIRST
SELECT id FROM docs ORDER BY ratio DESC NULLS LAST
SELECT max(ratio), min(ratio), greatest(max(ratio), 1) FROM docs
SELECT greatest(id, qty, customer_id), least(price, discount, 3), greatest(note, 'b'), least(placed, shipped) FROM orders
SELECT id FROM orders WHERE price = 7 OR price > 99999.985 OR discount = 0.0050 OR id = 2.5 OR price < -100000000000000000
SELECT id FROM orders WHERE price < 1e20 AND discount >= -5000 AND 0.0049 < discount AND views >= 6.5 OR views = ANY ('{3,10.5,NULL}'::numeric[])

-- Casts
SELECT id::text, price::text, weight::text, (id > 2)::text, day::text, placed::text, shipped::text, views::text FROM orders
SELECT 1e15::float8::text, 1e-5::float8::text, 123456789012345678::float8::text, 1.5e300::float8::text, 0.0001::float8::text FROM one
SELECT ratio::text, nums::text FROM docs
SELECT token::text, ip::text, host(ip), tags::text, vip::text, vip::int FROM customers
SELECT note::int, note::float8, note::numeric FROM orders WHERE id IN (2, 7)
SELECT note::int FROM orders
SELECT ' 12 '::int, 'yes'::bool, '1e3'::float8, 'abc'::varchar(2), CAST(name AS varchar(3)), NULL::int, id::bool FROM customers
SELECT 'abc'::int FROM one
SELECT '2024-02-30'::date FROM one
SELECT customer_id::bigint, customer_id::text, CAST(customer_id AS double precision), int8(qty), text(id), date(placed) FROM orders
SELECT day::text::date, placed::text::timestamptz, shipped::text::timestamp, id::text::bigint FROM orders
SELECT '\x00ff'::bytea, encode('abc'::bytea, 'hex'), encode(convert_to(name, 'UTF8'), 'base64'), decode('6162', 'hex'), length('\x0102'::bytea) FROM customers
SELECT id FROM customers WHERE token = '00000000-0000-0001-0000-000000000009' OR ip = '9.0.0.1' OR tier = 'silver' OR tier = 'nothing'
SELECT id FROM customers WHERE tier IN ('none', 'gold') AND NOT tier = 'none' AND ip <> '::1' OR ip = '::1'
SELECT id FROM customers ORDER BY token
SELECT id FROM customers ORDER BY ip
SELECT id FROM customers WHERE tier > 'c' AND token < 'f0000000-0000-0000-0000-000000000000' ORDER BY tier, id

-- NULLs and logic
SELECT id, customer_id IN (1, 2), customer_id NOT IN (1, 2), customer_id IN (1, NULL), customer_id NOT IN (1, NULL) FROM orders
SELECT id FROM orders WHERE id NOT IN (1, 2, NULL)
SELECT id FROM orders WHERE NOT (customer_id IN (1, NULL))
SELECT id FROM orders WHERE price IN (7, 7.5) OR weight IN (0.1, 1) OR id IN (qty, 1.5) OR day IN ('2024-03-09', '2000-01-01') OR qty IN (-56, 456)
SELECT id, (customer_id, status) IN ((1, 'paid'), (2, NULL)), (qty, id) > (2, 6), (id, note) = (2, 'x') FROM orders
SELECT id, vip IS TRUE, vip IS NOT TRUE, vip IS FALSE, vip IS NOT FALSE, vip IS UNKNOWN, NOT vip, vip AND id > 3, vip OR id = 3 FROM customers
SELECT id, customer_id IS DISTINCT FROM 1, note IS NOT DISTINCT FROM NULL, (note, shipped) IS NULL, (note, shipped) IS NOT NULL FROM orders
SELECT id, customer_id BETWEEN 2 AND 3, id NOT BETWEEN 2 AND customer_id, id BETWEEN SYMMETRIC 5 AND 2 FROM orders
SELECT CASE status WHEN 'paid' THEN 1 WHEN 'open' THEN 2.5 END, CASE customer_id WHEN NULL THEN 'n' ELSE 'y' END FROM orders
SELECT CASE WHEN weight > 1 THEN weight WHEN id > 6 THEN price ELSE views END, CASE WHEN id < 3 THEN day ELSE shipped END FROM orders
SELECT coalesce(discount, 0), coalesce(customer_id, id), coalesce(shipped, placed), coalesce(NULL, note, status), nullif(qty, 2), nullif(status, 'paid') FROM orders
SELECT num_nulls(note, shipped, 1), num_nonnulls(note, shipped) FROM orders
SELECT id FROM customers WHERE vip
SELECT id FROM customers WHERE NULL OR 1 <> 1 OR 't'
SELECT id FROM orders WHERE NULL

-- Order and limits
SELECT id FROM orders ORDER BY weight, id
SELECT id FROM orders ORDER BY weight DESC, id
SELECT id FROM orders ORDER BY customer_id NULLS FIRST, id DESC
SELECT id FROM orders ORDER BY customer_id DESC NULLS LAST, 1
SELECT name FROM customers ORDER BY name COLLATE "C"
SELECT id FROM orders ORDER BY id LIMIT 3 OFFSET 2
SELECT id FROM orders ORDER BY id OFFSET 6
SELECT id FROM orders ORDER BY id LIMIT ALL
SELECT id FROM orders ORDER BY id LIMIT 1 + 1
SELECT id FROM orders ORDER BY id LIMIT (SELECT count(*) FROM docs)
SELECT id FROM orders LIMIT -1
SELECT id FROM orders ORDER BY id OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY
SELECT status FROM orders ORDER BY status FETCH FIRST 2 ROWS WITH TIES
SELECT 5 AS five, id FROM orders ORDER BY 1, 2 DESC
SELECT DISTINCT status, qty > 2 FROM orders ORDER BY 1, 2
SELECT DISTINCT tier FROM customers
SELECT DISTINCT shipped - placed AS took FROM orders ORDER BY took
SELECT DISTINCT ON (status) status, id FROM orders ORDER BY status, price DESC
SELECT DISTINCT ON (1) customer_id, id FROM orders ORDER BY 1, id LIMIT 3
SELECT count(*) FROM orders TABLESAMPLE SYSTEM (100)

-- Joins
SELECT c.id, o.id, o.price, o.placed, o.status FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
SELECT o.id, c.* FROM orders o LEFT JOIN customers c ON o.customer_id = c.id
SELECT c.name, c.tags, o.id FROM customers c RIGHT JOIN orders o ON o.customer_id = c.id
SELECT c.id, o.id FROM customers c FULL JOIN orders o ON o.customer_id = c.id
SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.id IS NULL
SELECT c.id, count(o.id), count(*), sum(o.qty), max(o.day) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.price > 10 AND c.vip
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.qty > c.id * 2
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.id = c.id OR o.qty = c.id
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON false
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.id = c.id + 4
SELECT c.id, t.k, t.k IS NULL FROM customers c LEFT JOIN (SELECT id, 'found' AS k FROM docs) t ON t.id = c.id
SELECT * FROM docs JOIN customers USING (id)
SELECT id, docs.id, orders.id FROM docs FULL JOIN orders USING (id)
SELECT * FROM (SELECT id, qty FROM orders) a NATURAL LEFT JOIN (SELECT id, name FROM customers) b
SELECT c.id, o.id FROM customers c, orders o WHERE o.customer_id = c.id AND o.qty > 1
SELECT c.id, o.id FROM customers c JOIN orders o ON o.id < c.id
SELECT count(*) FROM customers CROSS JOIN orders, docs
SELECT o.id, c.id, d.id FROM orders o LEFT JOIN (customers c JOIN docs d ON d.id = c.id AND d.id > 1) ON c.id = o.customer_id
SELECT o.id, c.id, d.id FROM docs d JOIN customers c ON d.id = c.id RIGHT JOIN orders o ON c.id = o.customer_id
SELECT x, o.id, c.id FROM one, customers c RIGHT JOIN orders o ON c.id = o.customer_id
SELECT a.id, b.id FROM orders a JOIN orders b ON a.customer_id IS NOT DISTINCT FROM b.customer_id
SELECT a.id, b.id FROM orders a JOIN orders b ON a.views = b.id
SELECT a.id, b.id FROM orders a JOIN orders b ON a.price = b.id
SELECT a.id, b.id FROM orders a LEFT JOIN orders b ON a.placed = b.shipped
SELECT o.id, c.tags IS NULL, cardinality(c.tags), c.attrs ->> 'k' FROM orders o LEFT JOIN customers c ON c.id = o.customer_id
SELECT j.name FROM (customers JOIN one ON id = x) j

-- Aggregates
SELECT count(*), count(note), count(DISTINCT status), count(DISTINCT (status, qty)), sum(1), count(NULL) FROM orders
SELECT sum(qty), sum(id), sum(price), sum(weight), sum(views), sum(discount), sum(DISTINCT qty) FROM orders
SELECT avg(qty), avg(id), avg(price), avg(weight), avg(discount), avg(DISTINCT qty), round(avg(qty), 2) FROM orders
SELECT min(status), max(note), min(placed), max(shipped), min(day), max(price), min(views) FROM orders
SELECT count(*), sum(qty), avg(qty), avg(weight), min(status), max(placed), sum(price), bool_and(qty > 0), string_agg(status, ','), array_agg(id), json_agg(id), stddev(qty) FROM orders WHERE id < 0
SELECT status, sum(qty) FROM orders WHERE id < 0 GROUP BY status
SELECT 'all', count(*) FROM orders WHERE id < 0 GROUP BY 1
SELECT sum(id + 9223372036854775000) FROM orders
SELECT sum(qty) / count(*), sum(id) / count(*), count(*) - 10, 100 * count(note) / count(*) FROM orders
SELECT count(*) FILTER (WHERE qty > 2), sum(price) FILTER (WHERE status = 'none'), avg(qty) FILTER (WHERE weight > 1), array_agg(note ORDER BY id) FILTER (WHERE id < 4) FROM orders
SELECT status, max(id) FILTER (WHERE qty > 100), count(DISTINCT customer_id) FILTER (WHERE id > 1), count(note) FROM orders GROUP BY status
SELECT bool_and(vip), bool_or(vip), every(id > 0), bit_and(id), bit_or(id), bit_xor(id), min(tier), max(ip) FROM customers
SELECT string_agg(note, ', ' ORDER BY id DESC), string_agg(DISTINCT status, '-'), string_agg(id::text, NULL ORDER BY status DESC, placed) FROM orders
SELECT status, array_agg(customer_id ORDER BY weight DESC), array_agg(DISTINCT customer_id), array_agg(price ORDER BY note NULLS FIRST, id DESC) FROM orders GROUP BY 1
SELECT (array_agg(status ORDER BY placed DESC))[1], array_length(array_agg(id), 1), array_agg(placed ORDER BY id) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY qty), percentile_cont(0.9) WITHIN GROUP (ORDER BY weight DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY price) FROM orders
SELECT status, percentile_cont(ARRAY[0.25, 0.75]) WITHIN GROUP (ORDER BY price), percentile_disc(0) WITHIN GROUP (ORDER BY shipped), mode() WITHIN GROUP (ORDER BY qty) FROM orders GROUP BY status
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY qty), mode() WITHIN GROUP (ORDER BY status) FROM orders WHERE false
SELECT status, stddev(qty), stddev_pop(weight), variance(price), var_pop(qty), var_samp(weight) FROM orders GROUP BY status
SELECT corr(weight, qty), covar_pop(weight, id), covar_samp(price, id), regr_slope(weight, id), regr_intercept(weight, id), regr_r2(weight, id), regr_count(weight, id) FROM orders
SELECT sum(shipped - placed), avg(shipped - placed), max(shipped - placed), min(shipped - placed) FROM orders
SELECT 1 FROM orders HAVING 1 = 1
SELECT sum(1) AS n FROM orders HAVING count(1) > 0
SELECT status FROM orders GROUP BY status HAVING sum(price) > 10 AND min(note) IS NOT NULL ORDER BY count(*) DESC, 1
SELECT qty / 2 AS half, qty / 2 + 1, count(*) FROM orders GROUP BY half
SELECT floor(price / 3), count(*) FROM orders GROUP BY price / 3
SELECT tier, count(*) FROM customers GROUP BY tier HAVING tier <> 'gold'
SELECT (SELECT max(x) FROM one), count(*) FROM orders GROUP BY 1
SELECT status, count(*) FROM orders
SELECT status, sum(qty) FROM orders GROUP BY ROLLUP (status)
SELECT status, customer_id, qty, count(*), grouping(status, customer_id) FROM orders GROUP BY qty, CUBE (status, customer_id)
SELECT qty, qty + id, sum(qty) FROM orders GROUP BY GROUPING SETS ((qty), (qty + id), ())
SELECT coalesce(status, 'total'), count(*) FROM orders GROUP BY ROLLUP (status) HAVING status IS NULL OR count(*) > 1 ORDER BY status DESC
SELECT day, count(*), sum(qty) FROM orders WHERE id < 0 GROUP BY ROLLUP (1)
SELECT date_trunc('year', placed) AS y, status, sum(price) FROM orders GROUP BY ROLLUP (y, status) ORDER BY 1, 2
SELECT count(*) FROM orders GROUP BY ()

-- Windows
SELECT id, row_number() OVER (ORDER BY id DESC), rank() OVER (ORDER BY status), dense_rank() OVER (ORDER BY customer_id DESC), ntile(3) OVER (ORDER BY id) FROM orders
SELECT id, percent_rank() OVER w, cume_dist() OVER w FROM orders WINDOW w AS (PARTITION BY status ORDER BY qty)
SELECT id, lag(qty) OVER w, lead(status) OVER w, lag(price, 2, 0) OVER w, lead(note, 1, 'end') OVER w, lag(id, -1) OVER w FROM orders WINDOW w AS (ORDER BY id)
SELECT id, placed - lag(placed) OVER (PARTITION BY status ORDER BY placed) FROM orders
SELECT id, first_value(discount) OVER w, last_value(discount) OVER w, nth_value(qty, 2) OVER w FROM orders WINDOW w AS (PARTITION BY status ORDER BY id DESC)
SELECT id, sum(qty) OVER (ORDER BY status), avg(price) OVER (PARTITION BY status), count(*) OVER (), max(note) OVER (ORDER BY id) FROM orders
SELECT id, sum(qty) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING), min(status) OVER (w ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), avg(weight) OVER (w ROWS 1 PRECEDING) FROM orders WINDOW w AS (ORDER BY id)
SELECT id, count(*) OVER (ORDER BY qty RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING), sum(qty) OVER (ORDER BY day RANGE '10 days' PRECEDING) FROM orders
SELECT id, count(*) FILTER (WHERE qty > 2) OVER (ORDER BY id), string_agg(status, ',') OVER (ORDER BY id), array_agg(qty) OVER (ORDER BY id ROWS 1 PRECEDING) FROM orders
SELECT status, sum(price) / sum(sum(price)) OVER (), rank() OVER (ORDER BY count(*) DESC) FROM orders GROUP BY status
SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY customer_id ORDER BY price DESC) AS n FROM orders) t WHERE n = 1
SELECT id, lag(tags) OVER (ORDER BY id) FROM customers

-- Subqueries and set operations
SELECT (SELECT id FROM orders WHERE id < 0), (SELECT max(price) FROM orders), (SELECT tags FROM customers WHERE id = 1), (SELECT tags FROM customers WHERE id = 0) FROM one
SELECT (SELECT id FROM orders) FROM one
SELECT id FROM customers WHERE id IN (SELECT customer_id FROM orders)
SELECT id FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)
SELECT id, id IN (SELECT customer_id FROM orders), id NOT IN (SELECT id FROM docs) FROM customers
SELECT id, customer_id IN (SELECT id FROM docs WHERE false), customer_id NOT IN (SELECT id FROM docs), price IN (SELECT id FROM orders) FROM orders
SELECT id, (customer_id, qty) IN (SELECT customer_id, qty FROM orders WHERE id > 3) FROM orders
SELECT id, qty > ALL (SELECT id FROM docs), qty < ANY (SELECT customer_id FROM orders), id = ANY (SELECT id FROM docs), id <> ALL (SELECT id FROM docs) FROM orders
SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND o.qty > 2 LIMIT 1)
SELECT id FROM customers c WHERE NOT EXISTS (SELECT * FROM orders WHERE customer_id = c.id)
SELECT EXISTS (SELECT FROM orders), EXISTS (SELECT 1 FROM orders WHERE id < 0) FROM one
SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id), (SELECT sum(price) FROM orders o WHERE o.customer_id = c.id) FROM customers c
SELECT id, (SELECT coalesce(max(qty), -1) FROM orders o WHERE o.customer_id = c.id), (SELECT nullif(count(*), 2) FROM orders o WHERE o.customer_id = c.id) FROM customers c
SELECT id, (SELECT name FROM customers c WHERE c.id = o.customer_id) FROM orders o ORDER BY 2, 1
SELECT id, (SELECT o.id FROM orders o WHERE o.customer_id = c.id) FROM customers c
SELECT id, (SELECT o.status FROM orders o WHERE o.customer_id = c.id ORDER BY placed DESC LIMIT 1) FROM customers c
SELECT id FROM orders o WHERE price > (SELECT avg(price) FROM orders i WHERE i.status = o.status)
SELECT id FROM customers c WHERE id IN (SELECT qty FROM orders o WHERE o.customer_id = c.id)
SELECT id, ARRAY(SELECT o.id FROM orders o WHERE o.customer_id = c.id ORDER BY 1 DESC) FROM customers c
SELECT id, (SELECT count(*) FROM customers c WHERE c.id <= o.customer_id OR o.customer_id IS NULL), (SELECT sum(id) + o.qty FROM docs WHERE id < qty) FROM orders o
SELECT id, EXISTS (SELECT 1 FROM customers c WHERE c.id = o.customer_id OR o.customer_id IS NULL) FROM orders o WHERE id > 1
SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND EXISTS (SELECT 1 FROM docs WHERE docs.id = c.id + o.qty))
SELECT id, (SELECT id FROM orders WHERE customer_id = c.id ORDER BY id LIMIT 1 OFFSET 1), (SELECT c.id + 1) FROM customers c
SELECT customer_id, count(*), (SELECT name FROM customers c WHERE c.id = o.customer_id), sum((SELECT x FROM one WHERE x < o.qty)) FROM orders o GROUP BY customer_id
SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM unnest(c.tags) t WHERE t > 'a') OR (SELECT count(*) FROM unnest(tags)) = 0
SELECT id, (SELECT max(d.id) FROM orders o JOIN docs d ON d.id = o.id AND o.customer_id = c.id) FROM customers c
SELECT id, ARRAY(SELECT status FROM orders WHERE customer_id = c.id GROUP BY status HAVING count(*) > 1) FROM customers c
SELECT c.id, o.* FROM customers c, LATERAL (SELECT id, price FROM orders WHERE customer_id = c.id ORDER BY price DESC LIMIT 1) o
SELECT c.id, o.*, t.* FROM customers c LEFT JOIN LATERAL (SELECT DISTINCT status FROM orders WHERE customer_id = c.id) o ON true CROSS JOIN LATERAL (SELECT count(*) n, max(id) FROM docs WHERE id > c.id) t
SELECT id, twice FROM orders JOIN LATERAL (SELECT qty * 2 AS twice) t ON twice > 5
SELECT ARRAY(SELECT note FROM orders ORDER BY id DESC LIMIT 7) FROM one
SELECT status FROM orders UNION SELECT city FROM customers ORDER BY 1
SELECT qty FROM orders UNION ALL SELECT id FROM customers UNION ALL SELECT 2.5 UNION ALL SELECT NULL
SELECT id FROM orders UNION ALL SELECT id FROM docs ORDER BY id DESC LIMIT 6
(SELECT id FROM orders ORDER BY id DESC LIMIT 2) UNION (SELECT id FROM docs ORDER BY id LIMIT 1)
SELECT customer_id FROM orders INTERSECT SELECT nullif(id, 1) FROM docs
SELECT customer_id FROM orders EXCEPT SELECT id FROM docs
SELECT customer_id FROM orders EXCEPT ALL SELECT id FROM docs
SELECT customer_id FROM orders INTERSECT ALL SELECT qty FROM orders
SELECT id FROM docs UNION SELECT id FROM orders INTERSECT SELECT id + 5 FROM docs EXCEPT SELECT 1
SELECT day, views FROM orders UNION SELECT '2020-01-01', -1
SELECT count(*) FROM (SELECT status, qty FROM orders UNION SELECT status, 1 FROM orders) t
SELECT * FROM (VALUES (1, 'a', 1.5), (2, NULL, 2), (3, 'c', NULL)) v(n, s) JOIN docs ON id = n ORDER BY n
WITH paid AS (SELECT * FROM orders WHERE status = 'paid'), t(total) AS (SELECT sum(price) FROM paid) SELECT id, price / total FROM paid, t
WITH orders AS (SELECT id FROM orders WHERE id < 3) SELECT * FROM orders UNION ALL SELECT id + 10 FROM orders
WITH a AS (SELECT id FROM docs) SELECT id FROM orders WHERE id IN (SELECT id + 1 FROM a)
WITH RECURSIVE n(i, f) AS (SELECT x, 1::numeric FROM one UNION ALL SELECT i + 1, f * (i + 1) FROM n WHERE i < 10) SELECT * FROM n
WITH RECURSIVE chain AS (SELECT id, id::text AS path FROM orders WHERE id = 1 UNION ALL SELECT o.id, path || '>' || o.id FROM chain JOIN orders o ON o.id = chain.id * 2) SELECT * FROM chain

-- Text
SELECT length(name), char_length(name), octet_length(name), bit_length(name), upper(name), lower(name), reverse(name), initcap(city) FROM customers
SELECT substring(name FROM 2 FOR 3), substring(name, 0, 3), substr(name, -1), substr(name, 3), substring(city FOR id), substr(name, 2, 0) FROM customers
SELECT substr(name, 1, -id) FROM customers
SELECT left(name, 2), left(name, -2), right(name, 2), right(name, -2), right(name, 0), left(status, customer_id) FROM customers, orders WHERE orders.id = 4
SELECT position('ö' IN name), strpos(name, 'n'), strpos(name, ''), starts_with(name, 'A'), overlay(name PLACING 'é' FROM 2 FOR 1) FROM customers WHERE id < 5
SELECT name || city, name || id, id || '', vip || name, concat(name, city, id, vip, born), concat_ws('-', name, city, id) FROM customers
SELECT trim(name), ltrim(name), rtrim(name), trim(BOTH 'Am东 ' FROM name), trim(LEADING 'c-h]' FROM name), rtrim(name, 'öm') FROM customers
SELECT lpad(name, 5), rpad(name, 5, 'é*'), lpad(id::text, 3, '0'), lpad(name, -1), repeat(city, id - 2) FROM customers
SELECT replace(name, 'ö', 'oe'), translate(name, 'öéa', 'oe'), split_part(name, ' ', 2), split_part(name, ' ', -1), split_part(city, 'a', 5) FROM customers
SELECT ascii(name), chr(id + 228), md5(name), to_hex(id * 100), quote_literal(name), quote_nullable(city) FROM customers
SELECT format('%s has %s%%: %L', name, id, city) FROM customers
SELECT id, note LIKE '%\_%', note LIKE '%\%%', note LIKE 'a\\b', note LIKE 'Gr__e%', note NOT ILIKE 'GRÜ%', status ILIKE 'paid', note LIKE 'two%', note LIKE '\4\2' FROM orders
SELECT id, note LIKE '%!%%' ESCAPE '!', note LIKE 'a\b' ESCAPE '', status LIKE note || '%', status ~~ 'p%' FROM orders
SELECT id, status LIKE ANY (ARRAY['p%', 'v%']), status NOT LIKE ALL ('{p%,v%}') FROM orders
SELECT id, note ~ '^\d+$', note ~* '^GRÜ', note !~ 'o', note !~* 'O', note ~ 'two.lines', note ~ '^\w+,', note ~ '\yoff\y', status ~ status FROM orders
SELECT id, status SIMILAR TO '(p|P)a%', status NOT SIMILAR TO '_[op]%', note SIMILAR TO '50\% %' FROM orders
SELECT substring(note FROM '[a-z]+'), substring(note FROM '_(\w)'), regexp_replace(note, '[aeiou]', '*'), regexp_replace(note, '(O)', '<\1\&>', 'gi') FROM orders
SELECT regexp_match(note, '(\d)(\d)'), (regexp_match(note, '[a-z]+'))[1], regexp_split_to_array(status, '[ae]'), regexp_count(note, 'o'), regexp_like(note, 'w', 'i'), regexp_substr(note, 'o.') FROM orders
SELECT regexp_match(status, '(p)?(a*)(i|o)'), substring(status FROM 'p(a)?') FROM orders
SELECT note ~ '(' FROM orders
SELECT to_char(price, '99999.9'), to_char(price, 'FM999,990.00'), to_char(id, '000'), to_char(weight, 'FM9990.99'), to_char(qty, '99'), to_char(discount * 100, 'FM990.0%') FROM orders

-- Arrays and JSON
SELECT nums[1], nums[0], nums[-1], nums[9], nums[2:3], nums[:1], cardinality(nums), array_length(nums, 1), array_lower(nums, 1) FROM docs
SELECT id, 1 = ANY (nums), 2 = ANY (nums), 2 <> ALL (nums), 2 < ALL (nums), 2 > ANY (nums), NULL = ANY (nums) FROM docs
SELECT id FROM orders WHERE id = ANY (ARRAY[1, 2]) OR status = ANY ('{void}') OR price = ANY ('{7.5}') OR qty = ANY ('{5}'::bigint[])
SELECT id FROM orders WHERE customer_id <> ALL ('{1,2}') AND id <> ALL ('{}')
SELECT id, 'b' = ANY (tags), tags @> '{a}', tags <@ ARRAY['a', 'b'], tags && '{b,c}', tags = '{a}', array_position(tags, 'b') FROM customers
SELECT tags || 'z'::text, tags || ARRAY[city], array_append(tags, city), array_prepend('q', tags), array_remove(tags, 'a'), array_to_string(tags, '+') FROM customers
SELECT ARRAY[id, customer_id], ARRAY[price, 1], ARRAY[day], ARRAY[note]::text, ARRAY[]::int[], ARRAY[id]::text[], NULL::int[] FROM orders
SELECT string_to_array(note, ' '), array_to_string(nums, ',', '?') FROM orders JOIN docs USING (id)
SELECT id, unnest(tags) FROM customers
SELECT unnest(tags) AS tag, count(*) FROM customers GROUP BY 1
SELECT id, tag, n FROM customers, unnest(tags) WITH ORDINALITY AS t(tag, n)
SELECT id, tag FROM customers LEFT JOIN LATERAL unnest(tags) tag ON true
SELECT c.id, tag, d.id FROM customers c JOIN unnest(c.tags) tag ON tag > 'a' JOIN docs d ON d.id = c.id
SELECT n, s FROM unnest(ARRAY[3, NULL]) n, regexp_split_to_table('a b', ' ') s, one
SELECT n, o.status FROM generate_series(0, 10, 3) n LEFT JOIN orders o ON o.id = n
SELECT * FROM generate_series(3, 1, -1), generate_series(1.5, 3) f, one
SELECT id, generate_series(1, id) FROM docs
SELECT id, g FROM docs, generate_series(id, 2) g
SELECT g FROM generate_series(1, (SELECT max(id) FROM docs)) g
SELECT body::json -> 'a', body::json ->> 's', body::jsonb -> 'a' -> 'b' ->> 1, body::json ->> 'n', body::json -> 'n', body::json ->> 0, body::json -> -1 FROM docs
SELECT body::json #>> '{a,b,2,c}', body::jsonb #> '{a,b}', body::json #>> ARRAY['a', 'b', '0']::text[], (body::jsonb #>> '{f}')::float8, json_extract_path_text(body::json, 't') FROM docs
SELECT body::jsonb ? 's', body::jsonb ? 'two', json_typeof(body::json), jsonb_typeof(body::jsonb -> 'f'), (body::jsonb)['a']['b'][0] FROM docs
SELECT json_array_length(body::json), e FROM docs, json_array_elements_text(body::json) e WHERE id = 2
SELECT id, key, value FROM customers, json_each_text(attrs)
SELECT attrs ->> 'k', (attrs ->> 'n')::int, json_object_keys(attrs) FROM customers
SELECT json_build_object('id', id, 'at', shipped, 'note', note, 'price', price), jsonb_build_array(day, weight, id > 2), to_json(note) FROM orders
SELECT json_agg(tags ORDER BY id), json_object_agg(id, city) FROM customers
SELECT body::jsonb @> '{"a":{"b":[20,{"c":"x/y"}]},"f":1.50}', body::jsonb @> '{"n":null,"t":true}', body::jsonb @> '"two"', '[1]' <@ body::jsonb, body::jsonb @> '{}', body::jsonb @> '{"z":null}' FROM docs
SELECT body::jsonb ?| '{s,two}', body::jsonb ?& ARRAY['s', 'a'] FROM docs
SELECT status::json FROM orders

-- The session
SELECT current_user = session_user, current_schema(), current_schema, current_setting('server_version_num')::int / 10000, pg_backend_pid() > 0, version() LIKE 'PostgreSQL 15%' FROM one
SELECT pg_typeof(qty / 2)::text, pg_typeof(price)::text, random() < 1, random() <> random() FROM orders

-- Shapes that charts and ORMs are made of
SELECT "source"."status" AS "status", "source"."n" AS "n" FROM (SELECT "shop"."orders"."status" AS "status", CAST(SUM("shop"."orders"."qty") AS float) / NULLIF(COUNT(*), 0) AS "n" FROM "shop"."orders" GROUP BY "shop"."orders"."status") AS "source" WHERE "source"."n" > 2 ORDER BY "source"."n" DESC LIMIT 10
SELECT FLOOR((price / 20.0)) * 20.0 AS bin, COUNT(*) FROM orders GROUP BY FLOOR((price / 20.0)) * 20.0 ORDER BY FLOOR((price / 20.0)) * 20.0 ASC
SELECT ceil(price / qty / 3.0 / 7.0) + 1, count(*) FROM orders WHERE qty > 0 GROUP BY price / qty / 3.0 / 7.0
SELECT (attrs #>> ARRAY['n']::text[])::decimal, SUBSTRING(name, 1, 1234), LOWER(name) LIKE '%a%' FROM customers LIMIT 10000
SELECT SUM(CASE WHEN status = 'paid' THEN 1 ELSE 0.0 END) / COUNT(*), SUM(CASE WHEN qty > 2 THEN price END), COUNT(DISTINCT CASE WHEN qty > 2 THEN customer_id END) FROM orders
SELECT SUM(SUM(qty)) OVER (ORDER BY date_trunc('month', placed) ROWS UNBOUNDED PRECEDING), date_trunc('month', placed) FROM orders GROUP BY date_trunc('month', placed) ORDER BY 2
SELECT status, sum(qty) AS "SUM(qty)" FROM orders JOIN (SELECT status AS status__, sum(qty) AS mme_inner__ FROM orders GROUP BY status ORDER BY mme_inner__ DESC LIMIT 2) AS series_limit ON status = status__ GROUP BY status ORDER BY "SUM(qty)" DESC
SELECT "rows"."status", sum("rows"."price") AS "a0" FROM (SELECT "$Table"."status", "$Table"."price" FROM orders "$Table") "rows" GROUP BY "status" HAVING NOT sum("rows"."price") IS NULL
SELECT CAST(TRUNC(EXTRACT(QUARTER FROM placed)) AS INTEGER) AS "qr:placed:ok", SUM(CAST(1 AS BIGINT)), (CASE WHEN 0 = SUM(qty) THEN NULL ELSE CAST(SUM(price) AS DOUBLE PRECISION) / SUM(qty) END) FROM orders GROUP BY 1 HAVING (COUNT(1) > 0)
SELECT count(*) FROM (SELECT count(*) FROM orders) a, (SELECT DISTINCT status FROM orders) b, (SELECT 1 FROM orders HAVING true) c
SELECT id FROM orders WHERE 1 = 0
SELECT tier, city, count(*) FROM customers GROUP BY CUBE (tier, city) ORDER BY grouping(tier), tier, city NULLS FIRST, grouping(city)
SELECT tags, count(*), attrs ->> 'k' FROM customers GROUP BY tags, 3
SELECT upper(city), length(city), city IN ('Paris'), city IS NULL, CASE WHEN city = 'Oslo' THEN city END, lag(city) OVER (ORDER BY id) FROM customers
SELECT city, tier, tags, token, ip FROM customers UNION SELECT name, 'x', NULL, NULL, '::1' FROM customers
SELECT DISTINCT tags FROM customers ORDER BY tags
SELECT id, sum(price) OVER (ORDER BY id) / sum(price) OVER (), to_char(max(placed) OVER (ORDER BY id), 'YYYY'), placed - min(placed) OVER () FROM orders
SELECT status, to_char(max(placed), 'Mon YYYY'), max(placed) - min(placed), max(id) = ANY (ARRAY[8, 4]), max(price) > ALL (ARRAY[5, min(qty)]), age(max(placed), min(placed)) FROM orders GROUP BY status
SELECT vip, count(*), sum(vip::int), vip = true, vip > false FROM customers GROUP BY vip ORDER BY vip
SELECT qty > 2 FROM orders UNION SELECT vip FROM customers
SELECT a.id, b.id FROM orders a JOIN orders b ON b.placed BETWEEN a.placed - INTERVAL '2 days' AND a.placed AND a.status <> b.status
SELECT a.id, b.id FROM orders a LEFT JOIN orders b ON a.day = b.placed::date AND b.id IN (SELECT id FROM docs)
SELECT a.id, b.id FROM orders a FULL JOIN docs b ON a.weight = b.ratio
SELECT o.id FROM orders o JOIN customers c ON true WHERE c.id = 1
SELECT status, (SELECT count(*) FROM customers) - count(*) FROM orders GROUP BY status HAVING count(*) > (SELECT min(x) FROM one) AND max(id) IN (SELECT id FROM orders WHERE qty > 2)
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM orders p WHERE p.status = o.status AND p.placed > o.placed) ORDER BY (SELECT name FROM customers WHERE id = o.customer_id) NULLS FIRST, id
WITH c AS (SELECT * FROM customers WHERE vip) SELECT id, id NOT IN (SELECT customer_id FROM orders WHERE qty > c.id) FROM c
SELECT round(avg(price / 3) * 100 / 7, 4), sum(qty * 1.0 / 3), round(stddev(price), 2), sum(price) / sum(qty) * avg(discount) FROM orders
SELECT status, row_number() OVER (), count(*) OVER () FROM orders WHERE id = 1
SELECT lower('É') || to_char(DATE '2024-01-05', 'Mon'), 7 / 2, 'a' < 'B', ARRAY[1, 2] || 3, '{"a":[1]}'::json -> 'a' ->> 0
VALUES (1, date_trunc('month', TIMESTAMP '2024-02-10 10:00')), (2, NULL) ORDER BY 1 DESC
SELECT id, views IN (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0, 6.5, 7.0, 7.5, 8.0, 8.5, 9.0, 9.5, 10.0, 10.5), discount NOT IN (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0, 1.05), weight IN (NULL, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0, 6.5, 7.0, 7.5, 8.0, 8.5, 9.0, 9.5, 10.0, 10.5) FROM orders
SELECT id FROM orders WHERE views IN (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0, 6.5, 7.0, 7.5, 8.0, 8.5, 9.0, 9.5, 10.0, 10.5) AND placed IN ('2024-02-29 12:00:00.5', '2023-12-10', '2023-12-11', '2023-12-12', '2023-12-13', '2023-12-14', '2023-12-15', '2023-12-16', '2023-12-17', '2023-12-18', '2023-12-19', '2023-12-20', '2023-12-21', '2023-12-22', '2023-12-23', '2023-12-24', '2023-12-25', '2023-12-26', '2023-12-27', '2023-12-28', '2023-12-29', '2023-12-30', '2023-12-31')
SELECT id, placed IN ('2023-12-31', '2024-02-29 12:00:00.5', '2024-03-09 07:30', '2020-01-01'), price IN (7, 7.50, 1.251, 0.05), day IN (placed, '2024-01-31') FROM orders WHERE price IN (7, 7.5, 0.05, 99999.99) OR placed IN ('2021-01-03 04:05:06', '2020-01-01', '2020-01-02', '2020-01-03')
SELECT id, placed = ANY ('{2023-12-31,"2024-02-29 12:00:00.5"}'), placed IN (SELECT shipped FROM orders), day = ANY ('{2024-01-31}'), day IN (SELECT born FROM customers) FROM orders
SELECT id, discount IN (0.1, 0.25, 0.5, 0.0051), price NOT IN (7.5, 7.0, 1.2, 0.1), views IN (7.0, 3.0, 0.5, 10.5), weight IN (1.5, 2.5, 0.1, 0) FROM orders

-- Wide whole numbers over narrow ones
SELECT id, views / 1000, views / 7, -views / 3, views / -1048576, views / nullif(qty, 0), views / nullif(customer_id, 0) FROM orders
SELECT row_to_json(d), to_json(d.*) FROM (SELECT id, note AS "a ""note", price, day, qty > 2 AS big FROM orders) d
SELECT o.id, row_to_json(c) ->> 'name', to_jsonb(c) IS NULL FROM orders o LEFT JOIN customers c ON c.id = o.customer_id
SELECT count(c), count(c.*), count(o.*), json_array_length(json_agg(c)) FROM orders o FULL JOIN customers c ON c.id = o.customer_id
SELECT json_agg(t ORDER BY id) -> 1 ->> 'status' FROM (SELECT id, status FROM orders) t
SELECT pg_size_pretty(views), pg_size_pretty(price), pg_size_pretty(10239 * id), pg_size_pretty(-10485247 * id), pg_size_pretty(customer_id::bigint << 42) FROM orders
SELECT id, ip << '10.0.0.0/24', ip << '10.0.0.9', ip <<= '10.0.0.9', '192.168.0.0/16' >> ip, '::/0' >>= ip FROM customers
SELECT shipped::timestamp(0), shipped::timestamptz(1), (shipped + interval '0.25 s')::timestamptz(0), day::timestamp(3) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY shipped - placed), percentile_cont(0.25) WITHIN GROUP (ORDER BY qty * interval '1 min') FROM orders
SELECT to_char(price, '$99,999.99'), to_char(price, 'FM$99,990.00') FROM orders
SELECT id, views = ANY('{7,-1}'), views IN (1e1, -1, 7::numeric(3)), id = ANY(ARRAY[1e0, 2]), price::numeric(9) IN (20, -13), price::numeric(9) = ANY('{20,NULL}'::numeric(3)[]) FROM orders
SELECT id, views IN (SELECT sum(id) FROM orders GROUP BY status), id IN (SELECT round(price) FROM orders), round(price) IN (SELECT views FROM orders), qty = ANY(SELECT views FROM orders) FROM orders
SELECT id FROM orders WHERE price::numeric(9) IN (20::numeric(3), -13::numeric(3), 0::numeric(3)) OR views = 7::numeric(3) OR round(price) = 250::numeric(5)
SELECT count(DISTINCT t), count(DISTINCT c.*) FROM (SELECT status, customer_id FROM orders) t LEFT JOIN (SELECT id, city FROM customers) c ON c.id = t.customer_id
SELECT ip << NULL, nullif(ip, '1.1.1.1') <<= '10.0.0.5/8', ip <<= nullif(ip, '1.1.1.1') FROM customers
SELECT 1, 1, 'a', 'a', count(*) FROM orders GROUP BY ROLLUP (1, 2, 3, 4)
SELECT qty + 1, qty + 1, NULL::int, NULL::int, count(*) FROM orders GROUP BY CUBE (1, 2), ROLLUP (3, 4)
SELECT status, status, count(*) FROM orders GROUP BY ROLLUP (1, 2)
SELECT upper(note), upper(note || E'ßŉﬁᾳᾀᾈé\n'), lower('İ ΟΔΟΣ ' || note), upper('ß'), upper(upper(status)) FROM orders
SELECT upper(city || 'ß'), upper(city), lower(city), count(*) FROM customers GROUP BY 1, 2, 3
SELECT max(nums), min(nums), max(nums) FILTER (WHERE id > 1), min(nums) FILTER (WHERE id > 9), max(ARRAY[1, nums[2]]), min(ARRAY[1, nums[2]]) FROM docs
SELECT c.vip, max(tags), min(tags) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id GROUP BY 1
SELECT id, max(tags) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM customers
SELECT sum(CASE WHEN discount > 0.2 THEN NULL ELSE qty END), count(CASE discount WHEN 1 THEN NULL ELSE qty END), sum(nullif(qty, customer_id)), count(DISTINCT nullif(status, note)) FROM orders
SELECT sum(CASE WHEN discount > 0.2 THEN 0 ELSE qty END), sum(CASE WHEN discount > 0.2 THEN 0 ELSE 1 END), sum(CASE WHEN discount > 0.2 THEN 1 ELSE 0 END) FROM orders
SELECT id FROM customers WHERE 2 * (id / 2) >= 2 AND 9 - id / 2 >= 2 AND 2.5::float8 * (id / 2) >= 2
SELECT id FROM customers WHERE (id + 1) / 2 * 2 = 4 OR id::bigint / 2 + 1 = 3 OR (id::bigint + 1) * 2 = 4
SELECT 'a' ~ 'a', 1, 'b', lower('B'), count(*) FROM orders GROUP BY ROLLUP (1, 2, 3, 4)
WITH w AS (SELECT 'randCanonical(' AS a FROM one) SELECT * FROM w, w v
SELECT id, nums @> ARRAY[1::int], status LIKE 'p%', to_hex(id), width_bucket(price, 0, 100, 4), lag(qty, -1) OVER (ORDER BY id) FROM orders JOIN docs USING (id)
SELECT weight * 2, sum(weight * 2 + qty) OVER (), count(*) FROM orders GROUP BY weight, qty
SELECT id, regexp_matches(name, '([a-z])([aeiou])') FROM customers
SELECT id, (regexp_matches(name, '[AEIOU]', 'gi'))[1] FROM customers
SELECT id, m, n FROM customers, regexp_matches(name, '(^.)|(a)', 'g') WITH ORDINALITY AS found (m, n)
SELECT id, (SELECT (regexp_matches(name, '(a.)'))[1]), (SELECT regexp_matches(city, '^(.)(.)'))[2] FROM customers
SELECT id, to_date(to_char(day, 'IYYY-IW'), 'IYYY-IW'), to_date(to_char(day, 'IYYY IW ID'), 'IYYY IW ID') = day FROM orders
SELECT to_date('2020-53', 'IYYY-IW'), to_date('2021-01-7', 'IYYY-IW-ID'), to_timestamp('2019-01 13', 'IYYY-IW HH24') FROM one
SELECT to_date('2020-53-01', 'IYYY-IW-DD') FROM one
