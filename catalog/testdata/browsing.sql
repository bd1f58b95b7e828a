-- Names and numbers, both ways.
SELECT 'orders'::regclass::text, '"Other Place"."user"'::regclass::text, 'pg_class'::regclass, 'SHOP'::regnamespace::text, 'int[]'::regtype, 'array_in'::regproc,
    0::regclass, to_regclass('nothing'), to_regtype('hstore'), 'information_schema.columns'::regclass::text, 'postgres'::regrole;
SELECT 'nothing'::regclass;
SELECT relname FROM pg_class WHERE false AND oid = 'shop.nothing'::regclass;
SELECT oid, format_type(oid, NULL), format_type(oid, -1), oid::regtype::text FROM pg_type WHERE oid < 10000 AND typrelid = 0 AND typname !~ '^_pg_' AND typname NOT IN ('bit', '_bit', '_bpchar');
SELECT current_database(), current_schema(), current_schemas(false), current_schemas(true), session_user;
-- Columns as the core tables give them.
SELECT c.relname, c.relkind, c.relnatts, c.relhasindex, c.relpersistence, c.relreplident, pg_table_is_visible(c.oid), obj_description(c.oid, 'pg_class'), pg_get_userbyid(c.relowner)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname IN ('shop', 'Other Place');
SELECT attname, atttypid, attlen, attnum, attndims, atttypmod, attbyval, attalign, attstorage, attnotnull, atthasdef, attidentity, attgenerated, attisdropped, attcollation,
    pg_get_expr(adbin, adrelid), description
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) LEFT JOIN pg_description ON objoid = attrelid AND objsubid = attnum
WHERE attrelid = 'orders'::regclass AND attnum > 0 ORDER BY attnum;
SELECT indnatts, indisunique, indisprimary, indisclustered, indkey, indoption, pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 0, true), pg_get_indexdef(indexrelid, 2, false),
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indexrelid ORDER BY attnum)
FROM pg_index WHERE indrelid = 'shop.orders'::regclass;
SELECT * FROM pg_indexes WHERE schemaname = 'shop';
SELECT attrelid::regclass::text, attname, atttypid, attnotnull FROM pg_attribute WHERE attrelid IN ('pg_class'::regclass, 'pg_roles'::regclass) AND attnum > 0;
-- What Metabase's sync needs.
SELECT * FROM (
    SELECT schemaname AS s, tablename AS t FROM pg_tables UNION SELECT schemaname, viewname FROM pg_views UNION SELECT schemaname, matviewname FROM pg_matviews
) named, LATERAL (SELECT format('%I.%I', s, t) AS whole) w
WHERE s IN ('shop', 'Other Place') AND has_schema_privilege(current_user, s, 'usage') AND has_any_column_privilege(current_user, whole, 'select')
    AND has_table_privilege(whole, 'insert, select');
SELECT c.relname, nullif(s.n_live_tup, 0), d.description
FROM pg_class c JOIN pg_namespace n ON c.relnamespace = n.oid
    LEFT JOIN pg_description d ON d.objoid = c.oid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass
    LEFT JOIN pg_stat_user_tables s ON (s.schemaname, s.relname) = (n.nspname, c.relname)
WHERE n.nspname = 'shop' AND c.relkind IN ('r', 'v', 'm');
SELECT c.column_name, c.udt_name, c.ordinal_position - 1, keys.column_name IS NOT NULL AS is_key,
    col_description(CAST(CAST(format('%I.%I', CAST(c.table_schema AS text), CAST(c.table_name AS text)) AS regclass) AS oid), c.ordinal_position),
    (c.column_default IS NULL OR lower(c.column_default) = 'null') AND c.is_nullable = 'NO' AND c.is_identity = 'NO' AS required
FROM information_schema.columns c LEFT JOIN (
    SELECT t.table_schema, t.table_name, k.column_name FROM information_schema.table_constraints t
        JOIN information_schema.key_column_usage k USING (constraint_name, table_schema, table_name) WHERE t.constraint_type = 'PRIMARY KEY'
) keys USING (table_schema, table_name, column_name)
WHERE c.table_schema !~ '^information_schema|catalog_history|pg_' AND c.table_schema IN ('shop', 'Other Place') ORDER BY c.table_schema, c.table_name, c.ordinal_position;
SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum);
-- Grafana's query builder.
SELECT current_setting('server_version_num')::int / 10000, (SELECT extversion FROM pg_extension WHERE extname = 'timescaledb');
SELECT CASE WHEN quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(path[i]) = '"$user"' THEN user ELSE trim(path[i]) END
        FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1), array_upper(string_to_array(current_setting('search_path'), ','), 1)) i,
            string_to_array(current_setting('search_path'), ',') path
    ) THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
FROM information_schema.tables WHERE table_schema IN ('shop', 'Other Place') ORDER BY 1;
SELECT quote_ident(column_name), data_type FROM information_schema.columns
WHERE CASE WHEN array_length(parse_ident('shop.orders'), 1) = 2 THEN quote_ident(table_schema) = (parse_ident('shop.orders'))[1] AND table_name = (parse_ident('shop.orders'))[2] END;
SELECT * FROM information_schema.schemata WHERE schema_name IN ('shop', 'Other Place');
-- DBeaver selects every column, and probes with filters that are never true.
SELECT t.*, d.description FROM pg_type t LEFT JOIN pg_description d ON d.objoid = t.oid WHERE 1 <> 1 LIMIT 1;
SELECT * FROM pg_class c, pg_attribute a, pg_database, pg_settings, pg_enum, pg_depend, pg_roles, pg_proc, pg_constraint, pg_index WHERE 1 <> 1;
SELECT c.relname, pg_get_partkeydef(c.oid), pg_get_expr(c.relpartbound, c.oid), pg_relation_size(c.oid), pg_total_relation_size(c.oid) >= 0, pg_stat_get_numscans(c.oid) >= 0
FROM pg_class c WHERE c.relnamespace = 'shop'::regnamespace AND c.relkind NOT IN ('i', 'I', 'c');
SELECT n.nspname, d.description FROM pg_namespace n LEFT JOIN pg_description d ON d.objoid = n.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass WHERE nspname = 'shop';
-- DataGrip.
SELECT relname, age(xmin) <= age(1::text::xid) OR true, xmin::varchar::bigint > 0, tableoid::regclass FROM pg_class WHERE relname = 'orders';
SELECT CASE WHEN pg_is_in_recovery() THEN NULL ELSE (txid_current() % 4294967296)::varchar::bigint END > 0,
    round(extract(epoch FROM pg_postmaster_start_time() AT TIME ZONE 'UTC')) > 0, translate(relkind, 'rv', 'TV') FROM pg_class WHERE relname = 'notes';
SELECT spcname, pg_tablespace_location(oid), pg_get_userbyid(spcowner) FROM pg_tablespace;
SELECT usename, lanname FROM pg_user, pg_language WHERE usename = current_user AND lanname = 'sql';
SELECT u.n, a.attname, pg_indexam_has_property(c.relam, 'can_order')
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid CROSS JOIN unnest(i.indkey) WITH ORDINALITY u(k, n) JOIN pg_attribute a ON a.attrelid = i.indrelid AND (a.attnum = u.k OR u.k = 0)
WHERE i.indrelid = 'orders'::regclass;
SELECT o.oid::regoper, o.oprcode::regprocedure, amopopr::regoperator::varchar, * FROM pg_operator o, pg_amop NATURAL JOIN pg_opfamily, pg_aggregate, pg_trigger, pg_event_trigger, pg_locks,
    pg_shdescription, pg_foreign_table, pg_foreign_server, pg_foreign_data_wrapper, pg_user_mappings WHERE o.oid = 0;
-- Npgsql, under Power BI, knows arrays by their receive function.
SELECT t.oid, t.typname, CASE WHEN p.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS kind, CASE WHEN p.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN r.rngsubtype END
FROM pg_type t JOIN pg_proc p ON p.oid = t.typreceive LEFT JOIN pg_class c ON c.oid = t.typrelid LEFT JOIN pg_range r ON r.rngtypid = t.oid
WHERE t.oid < 10000 AND t.typtype IN ('b', 'r', 'm') AND t.typname !~ '^_pg_' ORDER BY 3, 1;
SELECT * FROM information_schema.character_sets;
SELECT * FROM information_schema.tables WHERE table_name IN ('orders', 'user', 'weights');
SELECT * FROM information_schema.columns WHERE table_name = 'orders';
SELECT * FROM information_schema.columns WHERE table_schema = 'Other Place';
SELECT * FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name) WHERE k.table_name = 'orders';
