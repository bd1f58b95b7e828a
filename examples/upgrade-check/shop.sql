-- What both servers start with.
CREATE DATABASE shop;
USE shop;

CREATE TABLE products (id UInt32, name String, price Decimal(9, 2)) ENGINE = MergeTree ORDER BY id;
INSERT INTO products SELECT number, concat('product ', toString(number)), 5 + number * 37 % 9500 / 100 FROM numbers(500);

CREATE TABLE orders (id UInt64, customer UInt32, product UInt32, day Date, amount Float64) ENGINE = MergeTree ORDER BY id;
INSERT INTO orders
SELECT number, intHash32(number) % 1000, number % 500, toDate('2026-01-01') + number % 90, 1 + intHash32(number + 1) % 20000 / 100
FROM numbers(20000);

CREATE TABLE tax_rates (country String, rate Decimal(4, 3), reduced Nullable(Decimal(4, 3)), since Date)
ENGINE = MergeTree ORDER BY country;
INSERT INTO tax_rates
VALUES ('DE', 0.19, 0.07, '2007-01-01'), ('DK', 0.25, NULL, '1992-01-01'), ('FI', 0.255, 0.14, '2024-09-01');

CREATE TABLE carriers (name String) ENGINE = MergeTree ORDER BY ();
INSERT INTO carriers VALUES ('air'), ('rail'), ('road');

CREATE FUNCTION with_shipping AS (amount) -> amount + 4.9;
CREATE VIEW daily_revenue AS SELECT day, sum(amount) AS revenue FROM orders GROUP BY day;
