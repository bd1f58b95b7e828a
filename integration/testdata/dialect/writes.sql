-- Like queries.sql, in order; command tags are compared too.
CREATE TABLE items (id int NOT NULL, name text, price numeric(6, 2) DEFAULT 1.5 CHECK (price > 0), at timestamptz, ok boolean DEFAULT true, day date, tags text[] DEFAULT '{}', n smallint, f float8)
INSERT INTO items (id) VALUES (1)
INSERT INTO items VALUES (2, 'it''s', 2.555, '2024-01-01 12:00:00.5+02', 'no', '2024-02-29', ARRAY['a', 'b'], 2.5, 1e-3), (3, 'a\b', DEFAULT, TIMESTAMP '2024-07-01 00:00', NULL, DATE '2024-01-01' + 1, '{c}', 7 / 2, 1 / 4.0)
INSERT INTO items (id, name, price) SELECT id + 10, status, price / 3 FROM orders WHERE id < 3
WITH more AS (SELECT 20 AS id) INSERT INTO items (id, day, n, name) SELECT id, '2020-01-01', NULL, 7 FROM more
SELECT * FROM items
INSERT INTO items (id) VALUES (NULL)
INSERT INTO items (n) VALUES (1)
INSERT INTO items (id) SELECT customer_id FROM orders
INSERT INTO items (id, n) VALUES (4, 40000)
INSERT INTO items (id, n) SELECT 4, id * 10000 FROM orders
INSERT INTO items (id, price) VALUES (4, -1)
INSERT INTO items (id, price) VALUES (4, 10000)
INSERT INTO items (id, day) VALUES (4, 'soon')
INSERT INTO items (id) VALUES (4, 5)
UPDATE items SET price = price * 1.005, n = id / 2, name = upper(name) WHERE id < 12 AND ok IS NOT FALSE
UPDATE items i SET (n, f) = (f, n), at = at + INTERVAL '1 day' WHERE i.id IN (SELECT id FROM docs WHERE id > 1)
UPDATE items SET n = 1 / (id - 1)
UPDATE items SET id = n
UPDATE items SET price = -price
SELECT * FROM items
DELETE FROM items WHERE n NOT IN (0, 3) OR id / 7 = 2
SELECT * FROM items
ALTER TABLE items ADD COLUMN extra bigint DEFAULT 5, DROP COLUMN tags
ALTER TABLE items ALTER COLUMN extra SET DEFAULT 6, ALTER COLUMN n TYPE bigint, ALTER COLUMN id DROP NOT NULL
ALTER TABLE items RENAME COLUMN f TO g
ALTER TABLE items ADD CONSTRAINT small CHECK (id < 3)
ALTER TABLE items ADD CONSTRAINT positive CHECK (id > 0)
INSERT INTO items DEFAULT VALUES
ALTER TABLE items RENAME TO things
COMMENT ON TABLE things IS 'it''s a table'
COMMENT ON COLUMN things.id IS 'the key'
SELECT * FROM things
CREATE VIEW halves (id, half) AS SELECT c.id, o.qty / 2, o.status AS name FROM customers c LEFT JOIN orders o ON o.id = c.id * 2
SELECT * FROM halves
CREATE OR REPLACE VIEW totals AS SELECT status, sum(qty) AS qty, count(*) FROM orders GROUP BY status
SELECT status, qty / count FROM totals
CREATE TABLE copied AS SELECT id, price * 2 AS price, day FROM orders WHERE id < 3
INSERT INTO copied (id) VALUES (NULL)
SELECT * FROM copied
CREATE TEMP TABLE scratch (a int, b text)
INSERT INTO scratch VALUES (7, NULL)
SELECT a / 2, b FROM scratch
TRUNCATE copied, things
SELECT count(*) FROM things
DROP VIEW halves, totals
DROP TABLE IF EXISTS copied, things, scratch, absent
SELECT * FROM things
CREATE SCHEMA shop_annex
CREATE TABLE shop_annex.t (a int)
DROP SCHEMA shop_annex
DROP SCHEMA shop_annex CASCADE
CREATE TABLE codes (code varchar(3), n int)
INSERT INTO codes VALUES ('ééé', 1), (NULL, 2)
INSERT INTO codes VALUES ('four', 3)
UPDATE codes SET code = code || 's'
SELECT code::text, n FROM codes
CREATE TABLE loose (n numeric, at timestamp, t time)
INSERT INTO loose VALUES (1.5, '2024-01-01 10:00', '10:30'), (1 / 3.0, now() - (now() - '2024-07-01'::timestamptz), TIME '01:00' + INTERVAL '1 hour')
SELECT n::text, at::timestamp, t::time FROM loose
CREATE TABLE lists AS SELECT status, array_agg(id ORDER BY id) AS ids FROM orders GROUP BY status
CREATE TABLE IF NOT EXISTS lists AS SELECT id FROM orders
CREATE TABLE unfilled AS SELECT id FROM orders WITH NO DATA
ALTER TABLE lists ADD COLUMN n int NOT NULL
ALTER TABLE unfilled ADD COLUMN n int NOT NULL, ADD COLUMN m int NOT NULL DEFAULT 1
INSERT INTO unfilled (id) VALUES (1)
INSERT INTO unfilled (n) VALUES (1)
ALTER TABLE unfilled ALTER COLUMN m DROP DEFAULT
INSERT INTO unfilled (n) VALUES (2)
SELECT * FROM lists, unfilled
CREATE TABLE worded (id int, "a DEFAULT b" int NOT NULL)
INSERT INTO worded (id) VALUES (1)
INSERT INTO worded VALUES (1, 2)
ALTER TABLE worded ADD COLUMN "c DEFAULT d" int NOT NULL
SELECT * FROM worded
CREATE TABLE stock (id int, shop text, weight float8, tags text[] DEFAULT '{}', at timestamptz, "Size" int)
INSERT INTO stock (id, shop, weight, "Size") VALUES (1, 'a', 'NaN', 1), (2, 'b', 1, NULL), (3, NULL, 2, 3), (NULL, 'a', NULL, 4), (5, '', 5, 5), (6, 'B', 6, NULL)
CREATE INDEX ON stock (shop)
CREATE INDEX ON stock (shop)
CREATE INDEX by_weight ON stock (weight DESC)
CREATE INDEX CONCURRENTLY "By both" ON stock USING btree (id, at) INCLUDE (shop) WHERE id > 1
CREATE INDEX ON stock USING gin (tags)
CREATE INDEX ON stock (lower(shop))
CREATE INDEX by_weight ON items (id)
CREATE INDEX IF NOT EXISTS by_weight ON stock (id)
CREATE INDEX ON stock (absent)
CREATE INDEX ON stock ((id / (id - 2)))
CREATE INDEX ON stock ((random()))
SELECT indexname FROM pg_indexes WHERE tablename = 'stock' ORDER BY 1
SELECT id FROM stock WHERE weight > 5 AND weight <> 6 OR shop IS NULL OR lower(shop) = 'b' AND id IN (2, 7)
SELECT count(*) FROM stock WHERE shop = ''
DROP INDEX stock_shop_idx1, shop."By both"
DROP INDEX stock_tags_idx, absent
DROP INDEX IF EXISTS absent
ALTER TABLE stock DROP COLUMN tags
SELECT indexname FROM pg_indexes WHERE tablename = 'stock' ORDER BY 1
ANALYZE stock
ANALYZE stock (absent)
ANALYZE absent
CREATE TABLE gone (id int, shop text)
INSERT INTO gone VALUES (1, 'a'), (1, 'a'), (3, NULL), (NULL, 'a'), (5, NULL)
DELETE FROM stock USING gone WHERE id = 1
DELETE FROM stock USING gone WHERE gone.id = stock.id AND gone.shop = stock.shop
DELETE FROM stock s USING gone g WHERE g.id = s.id AND g.shop IS NOT DISTINCT FROM s.shop
DELETE FROM stock USING gone, one WHERE gone.id < stock.id AND "Size" IS NULL AND weight > 2
SELECT id, shop FROM stock
CREATE VIEW stock_shops AS SELECT stock.shop FROM stock
CREATE VIEW stock_count AS SELECT count(*) AS n FROM stock_shops, gone
SELECT DISTINCT v.relname, t.relname FROM pg_depend JOIN pg_rewrite r ON r.oid = objid JOIN pg_class v ON v.oid = ev_class JOIN pg_class t ON t.oid = refobjid WHERE v.relname LIKE 'stock%' AND deptype = 'n' AND v.oid <> t.oid
SELECT view_name::text, table_name::text FROM information_schema.view_table_usage WHERE view_name LIKE 'stock%'
ALTER TABLE stock RENAME TO old_stock
CREATE TABLE stock (shop text)
SELECT * FROM stock_count
DROP TABLE old_stock CASCADE
SELECT relname FROM pg_class WHERE relname LIKE '%stock%'
CREATE TEMP TABLE stock (kept int NOT NULL, note text)
CREATE INDEX ON stock (kept)
SELECT relname, relkind, relpersistence, pg_table_is_visible(oid), relnamespace = pg_my_temp_schema() FROM pg_class WHERE relname LIKE 'stock%'
SELECT column_name::text, data_type::text, is_nullable::text, column_default::text, table_type::text FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name) WHERE table_name = 'stock'
SELECT 'stock'::regclass = 'pg_temp.stock'::regclass, 'shop.stock'::regclass::text
DROP INDEX stock_kept_idx
DROP TABLE stock
SELECT relname, relpersistence FROM pg_class WHERE relname LIKE 'stock%'
CREATE TABLE sized (flag char NOT NULL, mode character(10), at timestamp(3), instant timestamptz(0) DEFAULT '2024-01-01 00:00:00.5')
INSERT INTO sized VALUES ('A', 'AIR', '2024-02-29 23:59:59.9996', '2024-06-01 12:00:00.5'), ('B', NULL, '1999-01-01 00:00:00.0005', '2024-06-01 12:00:00.49+00')
INSERT INTO sized (flag, at) SELECT 'C', at + interval '0.0007 s' FROM sized WHERE flag = 'A'
INSERT INTO sized (flag) VALUES ('AB')
UPDATE sized SET instant = instant + interval '0.6 s' WHERE mode = 'AIR'
SELECT flag::text, mode::text, length(mode), at::timestamp, instant::timestamptz FROM sized
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'sized'::regclass AND attnum > 2
CREATE TABLE late (id int, at timestamptz, wall timestamp)
INSERT INTO late (id, at, wall) VALUES (1, '2286-11-20 17:46:39+00', '2300-01-01'), (2, '2286-11-20 17:46:40+00', '9999-12-31'), (3, '9999-12-30 00:00:00.5+00', '0001-01-02')
SELECT * FROM late
CREATE TABLE worked (k int, n int, x numeric(8, 2), f float8, s varchar(12), at timestamptz, day date, span interval, list int[] DEFAULT '{}', id uuid)
INSERT INTO worked (k, n, x, f, s, at, day, span, list) VALUES (1, 1 + 1, 10 / 3.0, 1 / 3::float8, 'a' || 1 || upper('b'), TIMESTAMP '2024-03-31 01:30' + INTERVAL '1 hour', DATE '2024-02-28' + 2, INTERVAL '1 day' * 1.5, ARRAY[1, 2] || 3), (2, 5 / 2.0, 1.005 * 1, sqrt(2), nullif('a', 'a'), to_timestamp(1e9), date_trunc('month', TIMESTAMPTZ '2024-05-01 00:30+02'), NULL, ARRAY[NULL, 1 - 2]), (3, 2.5::float8 * 1, -0.004 * 1, 'NaN'::float8 + 1, concat(1.50, true), NULL, NULL, NULL, DEFAULT)
SELECT * FROM worked
INSERT INTO worked (n) VALUES (1 / 0)
INSERT INTO worked (n) VALUES (2147483647::bigint + 1)
INSERT INTO worked (x) VALUES (1e5 * 10)
INSERT INTO worked (s) VALUES (repeat('x', 13))
INSERT INTO worked (k, id, f, at, s) VALUES (4, gen_random_uuid(), random(), now(), left(md5(random()::text), 12)), (4, gen_random_uuid(), random() * 1, date_trunc('microsecond', now()), left(md5(clock_timestamp()::text || gen_random_uuid()), 12))
INSERT INTO worked (k, id, f, at, s) VALUES (4, gen_random_uuid(), random(), now(), left(md5(random()::text), 12)), (4, gen_random_uuid(), random() * 1, date_trunc('microsecond', now()), left(md5(clock_timestamp()::text || gen_random_uuid()), 12))
SELECT count(DISTINCT id), count(DISTINCT f), count(DISTINCT at), count(DISTINCT s), bool_and(f >= 0 AND f < 1), bool_and(now() - at < '1 minute') FROM worked WHERE k = 4
INSERT INTO worked (k, n) VALUES (5, '2.5'::float8), (5, '-0.5'::real), (5, '3.5'::float8), (5, '-4.50'::float8), (5, 2.5)
SELECT n FROM worked WHERE k = 5
