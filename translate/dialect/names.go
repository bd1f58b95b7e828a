package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// postgresFunctions are those of PostgreSQL 15 that a query may call, but for the families below.
var postgresFunctions = wordSet(`
	abbrev abs acldefault aclexplode acos acosd acosh age amvalidate area array_agg array_append array_cat array_dims
	array_fill array_length array_lower array_ndims array_position array_positions array_prepend array_remove array_replace
	array_to_json array_to_string array_to_tsvector array_upper ascii asin asind asinh atan atan2 atan2d atand atanh avg
	bit bit_and bit_count bit_length bit_or bit_xor bool bool_and bool_or bound_box box bpchar broadcast btrim cardinality
	cash_words cbrt ceil ceiling center char char_length character_length chr cidr circle clock_timestamp col_description
	concat concat_ws convert convert_from convert_to corr cos cosd cosh cot cotd count covar_pop covar_samp cume_dist
	current_database current_query current_schema current_schemas current_setting current_user currtid2 currval date
	date_bin date_part date_trunc datemultirange daterange decode degrees dense_rank diagonal diameter div encode every exp
	extract factorial family first_value float4 float8 floor format format_type gcd gen_random_uuid generate_series
	generate_subscripts get_bit get_byte get_current_ts_config getdatabaseencoding height host hostmask in_range inet_merge
	inet_same_family initcap int2 int4 int4multirange int4range int8 int8multirange int8range interval is_normalized
	isclosed isempty isfinite ishorizontal isopen isparallel isperp isvertical justify_days justify_hours justify_interval
	lag last_value lastval lcm lead left length like like_escape line ln log log10 loread lower lower_inc lower_inf lowrite
	lpad lseg ltrim macaddr macaddr8 macaddr8_set7bit make_date make_interval make_time make_timestamp make_timestamptz
	makeaclitem masklen max md5 min min_scale mod mode money multirange mxid_age name nameconcatoid netmask network nextval
	normalize notlike now npoints nth_value ntile num_nonnulls num_nulls numeric nummultirange numnode numrange
	obj_description octet_length oid oidvectortypes overlaps overlay parse_ident path pclose percent_rank percentile_cont
	percentile_disc phraseto_tsquery pi plainto_tsquery point polygon popen position pow power querytree quote_ident
	quote_literal quote_nullable radians radius random range_agg range_intersect_agg range_merge rank regclass regexp_count
	regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table
	regexp_substr regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy repeat
	replace reverse right round row_number row_security_active row_to_json rpad rtrim scale session_user set_bit set_byte
	set_config set_masklen setseed setval setweight sha224 sha256 sha384 sha512 shobj_description sign similar_escape
	similar_to_escape sin sind sinh slope split_part sqrt starts_with statement_timestamp stddev stddev_pop stddev_samp
	string_agg string_to_array string_to_table strip strpos substr substring sum tan tand tanh text textlen time timeofday
	timestamp timestamptz timetz timezone to_ascii to_char to_date to_hex to_json to_jsonb to_number to_timestamp
	to_tsquery to_tsvector transaction_timestamp translate trim_array trim_scale trunc tsmultirange tsquery_phrase tsrange
	tstzmultirange tstzrange tsvector_to_array unistr unnest upper upper_inc upper_inf var_pop var_samp varbit varchar
	variance version websearch_to_tsquery width width_bucket xid xpath xpath_exists`)

var postgresFunctionFamilies = strings.Fields(`pg_ has_ lo_ txid_ ts_ jsonb_ to_reg xml enum_ inet_client_ inet_server_
	json_agg json_array_ json_build_ json_each json_extract_path json_object json_populate_ json_strip_ json_to_ json_typeof`)

// isPostgresFunction reports whether PostgreSQL has a function with a name in
// lower case. ClickHouse's function of that name is never taken to be the same.
func isPostgresFunction(name string) bool {
	return postgresFunctions[name] || slices.ContainsFunc(postgresFunctionFamilies, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

func isPostgresType(name string) bool {
	_, builtIn := pgtypes.ByName(name)
	return builtIn || strings.Contains(name, "serial") || otherPostgresTypes[name]
}

var otherPostgresTypes = wordSet("money bit varbit timetz cidr macaddr xml " +
	"tsvector tsquery int4range int8range numrange tsrange tstzrange daterange")
