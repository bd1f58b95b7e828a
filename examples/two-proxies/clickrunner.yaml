# Both proxies have this file. ./run sets the variables.
clickhouse: clickhouse://admin:${HOME_PASSWORD}@${HOME_ADDRESS}
state: postgres:///postgres?user=clickrunner&host=${STATE_SOCKET_DIR}
users:
  admin: {password: "${HOME_PASSWORD}"}
