# Every key is described in docs/configuration.md, under /usr/share/doc/clickrunner.
# The service takes ${VARIABLES} from /etc/clickrunner/environment.

listen: 127.0.0.1:5490
data_dir: /var/lib/clickrunner

# The web console, /metrics, /healthz and /readyz.
#http_listen: 127.0.0.1:5491

# The home server and service account. Without it, an embedded ClickHouse runs,
# and its user admin has the password in /var/lib/clickrunner/admin.password.
#clickhouse: clickhouse://svc:${SVC_PW}@db1:9000

# A PostgreSQL in which several proxies share their runners, so that a standby can take over.
#state: postgres://clickrunner:${STATE_PW}@pg1:5432/clickrunner

# Needed to listen beyond loopback.
#tls: {cert_file: server.crt, key_file: server.key}

#clusters:
#  staging:
#    shards:
#      - replicas: ["clickhouse://runner:${RUNNER_PW}@s1a:9000", "clickhouse://runner:${RUNNER_PW}@s1b:9000"]

#users:
#  alice: {password: "${ALICE_PW}"}
