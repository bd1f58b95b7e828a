CREATE TABLE one (x int)
CREATE TABLE customers (id int, name text, city text, tier text, born date, vip bool, tags text[], attrs json, token uuid, ip inet)
CREATE TABLE orders (id bigint, customer_id int, placed timestamptz, shipped timestamptz, day date, qty smallint, price numeric(10, 2), discount numeric(5, 3), weight float8, status text, note text, views numeric(20))
CREATE TABLE docs (id int, body text, nums int[], ratio real, "CamelCase" int)
