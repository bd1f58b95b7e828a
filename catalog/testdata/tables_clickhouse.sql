CREATE DATABASE shop COMMENT 'Orders';
CREATE DATABASE "Other Place";
CREATE TABLE shop.orders (
    id Int64 COMMENT 'From the till', placed DateTime64(6), note Nullable(String), price Decimal(10, 2) DEFAULT 1,
    tags Array(String), paid Bool, day Date, token UUID, weight Nullable(Float64), "Shelf" Int16
) ENGINE = MergeTree ORDER BY (day, id) COMMENT 'One row an order';
CREATE TABLE "Other Place"."user" (n Nullable(Int32), ratio Float32) ENGINE = Memory;
CREATE VIEW shop.notes AS SELECT note FROM shop.orders;
CREATE MATERIALIZED VIEW shop.weights ENGINE = Memory AS SELECT weight FROM shop.orders;
