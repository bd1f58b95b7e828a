-- Each line is ClickHouse's own, and gives the same rows through the proxy as directly.
SELECT countIf(qty > 2) / count() FROM orders
SELECT count() / 3 FROM orders
SELECT id / 2, toString(id) FROM orders ORDER BY id
SELECT id / 2 FROM events FINAL ORDER BY id
SELECT e.id / 2 FROM events AS e FINAL WHERE id > 1 ORDER BY 1
SELECT `id` / 2 FROM orders ORDER BY 1
SELECT CAST(id AS Int8) / 2, id::UInt8 / 4, '7'::Int32 FROM orders ORDER BY id
SELECT attrs['k'], id / 2 FROM customers ORDER BY id
SELECT arrayStringConcat(attrs.keys), length(name) FROM customers ORDER BY id
SELECT uniqExact(status), quantileExact(0.5)(qty), argMax(status, id), any(qty) > -1 FROM orders
SELECT c.id, o.id FROM customers c LEFT ANY JOIN orders o ON o.id = c.id + 5 ORDER BY 1 SETTINGS join_use_nulls = 0
SELECT id / 2 FROM customers SEMI LEFT JOIN docs USING (id) ORDER BY 1
SELECT id / 2 FROM customers ANTI LEFT JOIN docs USING (id) ORDER BY 1
SELECT id / 2 FROM customers GLOBAL JOIN docs USING (id) ORDER BY 1
SELECT number / 2 FROM numbers(3)
SELECT id, tag FROM customers ARRAY JOIN tags AS tag ORDER BY id, tag
SELECT status, id FROM orders ORDER BY status, id LIMIT 1 BY status
SELECT id FROM orders PREWHERE qty > 2 ORDER BY id LIMIT 1, 2
SELECT id FROM orders WHERE id < 3 ORDER BY id WITH FILL TO 5
SELECT * EXCEPT (body, nums, ratio) FROM docs ORDER BY id
SELECT arraySum(arrayMap(x -> x / 2, [1, 2, 3])), (1, 'a').2, map('a', 1)['a'] FROM one
WITH 2 AS k SELECT id / k FROM docs ORDER BY id
SELECT toString(toStartOfInterval(placed, INTERVAL 1 WEEK)), toString(placed + INTERVAL '2 hour'), dateDiff('day', day, DATE '2025-01-01') FROM orders ORDER BY id
SELECT id > 2 ? 'big' : 'small', id == 1, if(id = 1, 0x10, 1_000) FROM docs ORDER BY id
SELECT log(100) > 4, length('é'), lower('É'), toTypeName(1) FROM one
SELECT format('{} and {}', status, toString(id)), extract(status, '[aeiou]'), position(status, 'a') FROM orders ORDER BY id
SELECT sum(qty) / 2 FROM orders GROUP BY status WITH ROLLUP ORDER BY 1
SELECT id / 2, _part != '' FROM docs ORDER BY id
SELECT age('day', day, toDate('2025-01-01')), timezone() != '' FROM orders ORDER BY id
SELECT toInt8(id) / 2 FROM docs ORDER BY id SETTINGS max_threads = 1 FORMAT TabSeparated
SELECT id / 2 FROM docs ORDER BY id LIMIT 2 BY id
FROM docs SELECT id / 2 ORDER BY id
SELECT CamelCase / 2, x'41' || toString(id) FROM docs ORDER BY id
SELECT format('OPTIMIZE TABLE t{} FINAL', id) FROM orders ORDER BY id
SELECT format('{1} {0}', 'a', 'b')
