-- Each line is a select list that has PostgreSQL's answer, to the last digit, whatever tables the query reads.
-- One that starts with "refused:" is refused everywhere.
5 / 2, -7 % 3, 2 + 3::int2, 1.50 * 2, 7::int8 << 2, abs(-2.5), round(2.5), round(2.5::float8), 0.1::float8 + 0.2
2147483647 + 1
1 / 0
'a' || 1, upper('é'), length('日本'), substr('abcdef', 0, 3), lpad('x', 3, 'ab'), split_part('a,b', ',', 2), quote_literal('it''s')
'a_b' LIKE 'a/_%' ESCAPE '/', 'AB' ILIKE 'a%', E'a\nb' ~ '^a.b$', regexp_replace('a1b22', '(\d+)', '<\1>', 'g')
DATE '2024-01-31' + INTERVAL '1 month', TIMESTAMPTZ '2024-03-30 12:00' + INTERVAL '1 day', age(TIMESTAMP '2024-03-01', TIMESTAMP '2023-01-31')
ARRAY[1, 2] || 3, cardinality(ARRAY['a']), 2 = ANY ('{1,NULL}'), array_to_string(ARRAY[1, NULL, 2], '-', '?')
CASE WHEN 1 > 2 THEN 1 ELSE 2::int8 END, coalesce(NULL, 'a'), nullif(1, 1), greatest(1, 2.5::float8), 1 IS DISTINCT FROM NULL

-- Patterns
'é' ~ '\w', 'é' ~ '\W', 'é' ~ '[[:alpha:]]', 'é' ~ '[\W]', E'\x0b' ~ '\s', U&'\2003' ~ '\S', 'é' ~ '\u00e9', 'É' ~* 'é', 'a b' ~ 'a\y'
regexp_replace('abcd', 'a|ab', 'X'), substring('june' FROM 'ju|june|jun'), regexp_match('abcd', 'a(b|bc)'), regexp_split_to_array('1ab2a3', 'a|ab')
regexp_replace('<a><b>', '<.*?>', ''), regexp_replace(' né ', '^\s+|\s+$', '', 'g'), substring('x né,' FROM '\w+,')
refused: regexp_replace('aab', 'a*(ab)?', 'X')
refused: 'aa' ~ '(a)\1'
'a' ~ '('
'abc' SIMILAR TO '(a|b)%', 'a.c' SIMILAR TO 'a!.c' ESCAPE '!', 'abc' SIMILAR TO 'a.c'

-- Floats
1e308::float8 * 10
1e308::float8 + 1e308::float8
1e-308::float8 / 1e300
(1e308::float8 * 10 - 1) / 2
3e38::float4 * 2::float4
1e300::float8::float4
'Infinity'::float8 * 10, 'NaN'::float8 + 1, 0::float8 * 1e-300, 1 / 'Infinity'::float8, (2::float8 - 2) * 3, 1.5::float4 * 2::float4

-- The digits of a quotient
10::numeric / 4, 1 / 3.0, 100000 / 7.0, -2.50 / 0.125, 0 / 5.0, 123456789012345678901 / 1, NULL / 2.0
10 / 4.0 + 1, 100 * (1 / 3.0), -(10 / 4.0), (1 / 3.0) / 2, (10 / 4.0)::text, coalesce(NULL / 2.0, 0), CASE WHEN 1 < 2 THEN 1 / 8.0 ELSE 1.5 END
avg(5), sum(1 / 8.0), max(1 / 8.0)

-- Functions that both kinds of table need
md5('é'), 5 * INTERVAL '1 minute', INTERVAL '1 month 1 day' * 1.5, INTERVAL '1 day' / 3, -INTERVAL '1 hour'
to_char(TIMESTAMPTZ '2024-03-05 17:08:09.012345', 'YYYY-MM-DD HH24:MI:SS.US "at" FMHH12 am, Day Mon FMMonth IW Q D DDD J'), to_char(DATE '2024-01-02', 'DY dy')
to_char(1234.567, '9,999.99'), to_char(-0.5, 'FM990.09'), to_char(12345, '999'), to_char(7, '000'), to_char(0.25::float8, '9.999')
extract(year FROM DATE '2024-03-05'), extract(dow FROM TIMESTAMPTZ '2024-03-03 00:30'), extract(second FROM TIMESTAMP '2024-03-05 17:08:09.25'), extract(epoch FROM DATE '2024-03-05')
extract(minute FROM INTERVAL '-1 hour -5 minutes'), extract(quarter FROM INTERVAL '16 months'), date_part('timezone_hour', TIMESTAMPTZ '2024-07-01'), date_part('hour', DATE '2024-03-05')
extract(hour FROM DATE '2024-03-05')
date_trunc('week', TIMESTAMPTZ '2024-04-02 01:00'), date_trunc('hour', TIMESTAMP '2024-03-05 17:08'), date_trunc('quarter', DATE '2024-06-05')
quote_ident('a'), quote_ident('A"b'), quote_ident('select'), quote_ident('abort'), quote_ident(''), quote_ident(NULL), format('%I.%2$I %1$s %L%%', 'user', 'a b')
format('%I', NULL::text)
