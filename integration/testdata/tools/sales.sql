CREATE TABLE sales (id bigint NOT NULL, shop text, price numeric(10, 2), weight float8, sold timestamptz, paid boolean);
INSERT INTO sales VALUES
	(1, 'Oslo', 10.50, 0.25, '2023-12-31 23:59:58.5+00', true),
	(2, 'Oslo', 4.25, NULL, '2024-01-01 00:07:31+00', false),
	(3, 'Zürich', NULL, 1e10, '2024-02-29 12:44:07+00', NULL),
	(4, NULL, 99.99, -1, '2024-07-14 05:30:59+00', true),
	(5, 'Porto', 1, 3, NULL, true);
CREATE INDEX ON sales (shop);
CREATE VIEW paid_sales AS SELECT id, price FROM sales WHERE paid;
