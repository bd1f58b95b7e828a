-- One example of each difference that the translation reports, after its name. Each has other values
-- in the two dialects. The lines after "alike" have the same values in both, and give no notice.
integer division: SELECT qty / 2 FROM orders
the order of an Enum: SELECT id FROM (SELECT * FROM customers) c WHERE tier >= 'gold'
a time without an offset for a column in another zone: SELECT id FROM orders WHERE shipped < '2024-02-02 09:00:00'
log(): SELECT log(weight) FROM orders WHERE id = 1
division of a decimal: SELECT price / 7 FROM orders
a cast that drops decimal places: SELECT price::int FROM orders
a cast to varchar(n): SELECT status::varchar(2) FROM orders
a timestamp as text: SELECT placed::text FROM orders
the difference of two timestamps: SELECT shipped - placed FROM orders
extract() of seconds: SELECT extract(second FROM shipped) FROM orders
a text function outside ASCII: SELECT length(name) FROM customers
regexp_replace() without flags: SELECT regexp_replace(name, 'n', 'x') FROM customers
regexp_substr() without a match: SELECT regexp_substr(status, 'z') FROM orders
a position outside a text or an array: SELECT tags[-1] FROM customers
an outer join: SELECT o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
a key that a grouping set leaves out: SELECT qty, count(*) FROM orders GROUP BY ROLLUP (qty)
an aggregate or a window function over no rows: SELECT max(id) FROM orders WHERE id < 0
NULL in array_agg(), first_value() or last_value(): SELECT array_agg(note) FROM orders WHERE id = 2
NULL in concat(): SELECT concat(status, note) FROM orders
NULL in the set of IN: SELECT id FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)
NULL after CASE and WHEN: SELECT CASE note WHEN NULL THEN 1 ELSE 0 END FROM orders
NULL in a descending order: SELECT weight FROM orders ORDER BY weight DESC LIMIT 1
INTERSECT or EXCEPT: SELECT status FROM orders EXCEPT SELECT 'void'
an alias with the name of a column: SELECT id + 1 AS id FROM orders WHERE id > 3
* on a table with MATERIALIZED or ALIAS columns: SELECT * FROM computed
alike: SELECT id + qty, id - qty, id * qty, id % 3, -id, abs(-id), mod(id, 3), id / 1, 6 / 3 FROM orders
alike: SELECT weight / 2, floor(weight), ceil(weight), round(weight), sign(weight), sqrt(abs(weight)) FROM orders
alike: SELECT status || 'x', replace(status, 'a', 'b'), repeat(status, 2), trim(status), char_length(note) FROM orders
alike: SELECT count(*), count(note), count(DISTINCT status), sum(weight), min(note), max(discount) FROM orders
alike: SELECT status, sum(qty), min(id), max(placed) FROM orders GROUP BY status
alike: SELECT o.note FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
alike: SELECT id FROM customers WHERE tier = 'gold' OR tier IN ('basic') ORDER BY id DESC LIMIT 2
alike: SELECT coalesce(note, 'x'), nullif(qty, 2), greatest(customer_id, 2), length('abc') FROM orders
alike: SELECT day + 1, extract(year FROM day), row_number() OVER (ORDER BY id) FROM orders
