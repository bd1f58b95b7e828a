#!/usr/bin/env bash
# Starts an old and a new ClickHouse, plants faults in the new one, puts traffic
# on the old one, and lets `clickrunner replay` find the faults. Needs psql.
#
#   examples/upgrade-check/run.sh [REPORT.html [MORE FLAGS FOR replay]]
#
# Its exit status is the replay's: 1, since there is something to find.
set -euo pipefail
here=$(dirname "$0")
clickrunner=${CLICKRUNNER:-$here/../../bin/clickrunner}
report=${1:-report.html}
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT

CLICKRUNNER_ADMIN_PASSWORD=$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')
export CLICKRUNNER_ADMIN_PASSWORD

# start NAME PREFIX ARGS... runs clickrunner in the background, and sets $address
# to the address that it prints after PREFIX.
start() {
	local name=$1 prefix=$2
	shift 2
	"$clickrunner" "$@" --data-dir "$work/$name" >"$work/$name.log" 2>&1 &
	until address=$(grep -sEom1 "${prefix}127[0-9.:]+" "$work/$name.log"); do
		kill -0 $! 2>/dev/null || { cat "$work/$name.log" >&2; exit 2; }
		sleep 0.1
	done
	address=${address#"$prefix"}
}

traffic() {
	echo "SET dialect = 'clickhouse';"
	# Both servers are the same release, so this stands in for an older one.
	echo "SET compatibility = '24.3';"
	for i in $(seq 250); do
		echo "SELECT count(), sum(amount) FROM orders WHERE customer = $i;"
		echo "SELECT name, price FROM products WHERE id = $i;"
		echo "SELECT day, avg(amount) FROM orders WHERE product = $i GROUP BY day;"
		echo "SELECT id, amount FROM orders WHERE id > ${i}00 ORDER BY id LIMIT 20;"
		case $i in
		50) echo "SELECT country, rate, since FROM tax_rates;" ;;
		75) echo "SELECT country, least(rate, reduced) AS lowest FROM tax_rates WHERE country = 'DK';" ;;
		100) echo "SELECT id, with_shipping(amount) FROM orders WHERE customer = 7;" ;;
		125) echo "SELECT name FROM carriers LIMIT 1;" ;;
		150) echo "SELECT day, revenue FROM daily_revenue ORDER BY revenue DESC LIMIT 7;" ;;
		200) echo "SELECT id FROM products ORDER BY rand() LIMIT 10;" ;;
		esac
	done
}

# The DSNs name the password's variable, so that the password is in no process list.
start old @ node
old='clickhouse://admin:${CLICKRUNNER_ADMIN_PASSWORD}@'$address
start new @ node
new='clickhouse://admin:${CLICKRUNNER_ADMIN_PASSWORD}@'$address

"$clickrunner" replay --allow-writes --file "$here/shop.sql" --to "$old" >/dev/null
cat "$here/shop.sql" "$here/faults.sql" | "$clickrunner" replay --allow-writes --file - --to "$new" >/dev/null

# The application: psql, through a clickrunner in front of the old server.
start proxy '"listen":"' serve --clickhouse "$old" --listen 127.0.0.1:0
traffic | PGPASSWORD=$CLICKRUNNER_ADMIN_PASSWORD psql -Xq -v ON_ERROR_STOP=1 "postgres://admin@$address/shop" >/dev/null

"$clickrunner" replay --from "$old" --to "$new" --compare --database shop --since 1h \
	--speed 0.5 --concurrency 4 --report "$report" "${@:2}"
