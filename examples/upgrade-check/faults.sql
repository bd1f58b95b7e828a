-- What goes wrong on the new server.
USE shop;

-- A row changes.
ALTER TABLE tax_rates UPDATE rate = 0.24 WHERE country = 'FI' SETTINGS mutations_sync = 1;

-- A function is gone.
DROP FUNCTION with_shipping;

-- A view gives the same answer, but takes a second over it.
CREATE OR REPLACE VIEW daily_revenue AS
SELECT day, sum(amount) AS revenue FROM orders WHERE (SELECT sleep(1)) = 0 GROUP BY day;

-- No fault: the same rows are stored in another order.
TRUNCATE TABLE carriers;
INSERT INTO carriers VALUES ('road'), ('rail'), ('air');
