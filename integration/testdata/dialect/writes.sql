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
