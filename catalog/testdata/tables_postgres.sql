CREATE SCHEMA shop;
COMMENT ON SCHEMA shop IS 'Orders';
CREATE SCHEMA "Other Place";
CREATE TABLE shop.orders (
    id int8 NOT NULL, placed timestamptz NOT NULL, note text, price numeric(10, 2) NOT NULL DEFAULT 1,
    tags text[] NOT NULL, paid bool NOT NULL, day date NOT NULL, token uuid NOT NULL, weight float8, "Shelf" int2 NOT NULL
);
CREATE INDEX orders_sorting_key ON shop.orders (day, id);
CLUSTER shop.orders USING orders_sorting_key;
COMMENT ON TABLE shop.orders IS 'One row an order';
COMMENT ON COLUMN shop.orders.id IS 'From the till';
CREATE TABLE "Other Place"."user" (n int4, ratio float4 NOT NULL);
CREATE VIEW shop.notes AS SELECT note FROM shop.orders;
CREATE MATERIALIZED VIEW shop.weights AS SELECT weight FROM shop.orders;
