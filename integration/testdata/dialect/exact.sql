-- Each query has PostgreSQL's answer, to the last digit, from a user's tables, from VALUES and beside a catalog table.
SELECT id, qty / 2, qty + weight, upper(status), placed + INTERVAL '1 day', note LIKE '%o%' FROM orders ORDER BY id
SELECT id, price / 4, qty / 3.0 * 100, coalesce(discount / nullif(qty, 0), 0), CASE WHEN qty > 0 THEN price / qty ELSE 0 END FROM orders ORDER BY id
SELECT status, avg(qty), avg(discount), sum(price / 8), min(qty / 8.0), avg(qty)::text FROM orders GROUP BY status ORDER BY status
SELECT qty / 8.0, count(*) FROM orders GROUP BY 1 ORDER BY 1
WITH w AS (SELECT id, price / 8 AS part FROM orders) SELECT part, part + 1 FROM (SELECT * FROM w) s ORDER BY id
SELECT id, weight * 1e300 * 2 - qty, weight / 4 FROM orders ORDER BY id
SELECT id, weight * 1e306 FROM orders ORDER BY id
SELECT id, ratio * 2, ratio + ratio FROM docs ORDER BY id
SELECT id, name ~ '^\w+ \w+$', regexp_replace(name, 'n|ng|ngs', '_', 'g'), quote_ident(name), format('%I', tier), md5(name) FROM customers ORDER BY id
SELECT id, to_char(placed, 'YYYY-MM-DD HH24:MI Dy'), to_char(price, 'FM99,990.00'), extract(doy FROM shipped), qty * INTERVAL '1 minute' FROM orders ORDER BY id
SELECT id, coalesce(qty, status::numeric) FROM orders ORDER BY id
SELECT sum(weight * 1e306) FROM orders
SELECT sum(weight * 2) FILTER (WHERE id < 8), avg(weight * 4) FILTER (WHERE id < 3) FROM orders
SELECT sum(ratio * 2), sum(ratio + ratio) FILTER (WHERE id > 2) FROM docs
