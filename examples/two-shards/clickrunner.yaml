# The home server is the embedded engine. ./run sets the variables.
clusters:
  demo:
    shards:
      - replicas: ["clickhouse://admin:${SHARD1_PASSWORD}@${SHARD1_ADDRESS}"]
      - replicas: ["clickhouse://admin:${SHARD2_PASSWORD}@${SHARD2_ADDRESS}"]
