-- PostgreSQL accepts each of these, and clickrunner refuses it with 0A000. The
-- text before the colon is the refusal's entry in docs/sql.md.
from a `UNION`: SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders WHERE id = c.id UNION SELECT 2)
window in a correlated subquery: SELECT (SELECT rank() OVER () FROM docs WHERE id = c.id) FROM customers c
correlated subquery in `UPDATE`: UPDATE one SET x = (SELECT id FROM docs WHERE id = x)
recursive `UNION`: WITH RECURSIVE n(i) AS (SELECT x FROM one UNION SELECT i FROM n) SELECT * FROM n
`FOR UPDATE`: SELECT id FROM orders FOR UPDATE
more than 1,000 rows: SELECT sum(n) OVER (ORDER BY n GROUPS 1 PRECEDING) FROM one, generate_series(1, 1001) n
aggregate of an outer query: SELECT (SELECT max(o.id) FROM one) FROM orders o
word boundary: SELECT name ~ '\yng' FROM customers
`initcap`: SELECT initcap(name || 'İ') FROM customers
two set-returning functions: SELECT unnest(tags), generate_series(1, 2) FROM customers
rows as values: SELECT ARRAY[o] FROM orders o
more than one dimension: SELECT ARRAY[ARRAY[id]] FROM orders
collations: SELECT name FROM customers ORDER BY name COLLATE "C.utf8"
back references and look-around: SELECT name ~ 'a(?=b)' FROM customers
first match need not be its longest: SELECT regexp_replace(name, 'a*(ab)?', '') FROM customers
changing or comparing `jsonb`: SELECT body::jsonb || '{}' FROM docs
a cast to `char(n)`: SELECT name::char(3) FROM customers
text to `interval`: SELECT note::interval FROM orders WHERE id = 7
infinite timestamps: SELECT id FROM orders WHERE placed < 'infinity'
`to_number`: SELECT to_number(note, '99') FROM orders WHERE id = 7
`PRIMARY KEY`: CREATE TABLE refused_key (id int PRIMARY KEY)
`UNIQUE`: CREATE TABLE refused_unique (id int, UNIQUE (id))
`serial`: CREATE TABLE refused_serial (id serial)
a `UNIQUE` index: CREATE UNIQUE INDEX refused_index ON orders (id)
`ON CONFLICT`: INSERT INTO one SELECT 1 WHERE false ON CONFLICT DO NOTHING
`RETURNING`: DELETE FROM one WHERE false RETURNING x
`UPDATE ... FROM`: UPDATE one SET x = id FROM docs WHERE false
`MERGE`: MERGE INTO one USING docs ON false WHEN MATCHED THEN DELETE
`EXPLAIN ANALYZE`: EXPLAIN ANALYZE SELECT * FROM one
outside the years 1 to 9999: SELECT extract(year FROM coalesce(born, '9999-12-31') + 1) FROM customers
outside the years 1 to 9999: SELECT placed + qty * INTERVAL '100 years' FROM orders
outside the years 1 to 9999: SELECT to_timestamp(id * 1e12) FROM orders
a NULL array: CREATE TABLE refused_array AS SELECT CASE WHEN vip THEN tags END AS tags FROM customers
internal functions: SELECT int4_sum(id, customer_id) FROM orders
outside the years 1 to 9999: SELECT TIMESTAMP '294260-05-06' > placed FROM orders
outside the years 1 to 9999: SELECT to_date('-300-05-06', 'YYYY-MM-DD') FROM orders
outside the years 1 to 9999: SELECT to_date('0000-05-06', 'YYYY-MM-DD') FROM orders
a POSIX zone with summer time: SELECT placed AT TIME ZONE 'AAA3BBB' FROM orders
a rare abbreviation of a zone: SELECT placed AT TIME ZONE 'NPT' FROM orders
a rare abbreviation of a zone: SELECT placed > '2024-05-06 07:00 NPT' FROM orders
a letter before each field: SELECT day > 'Y2024M05D06' FROM orders
from text to `bytea`: SELECT ('\101' || status)::bytea FROM orders
