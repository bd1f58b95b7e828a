CREATE TABLE one (x Int32) ENGINE = Memory
CREATE TABLE customers (id Int32, name String, city LowCardinality(Nullable(String)), tier Enum8('silver' = 1, 'gold' = 2, 'basic' = 3), born Nullable(Date32), vip Nullable(Bool), tags Array(String), attrs Map(String, String), token UUID, ip IPv4) ENGINE = MergeTree ORDER BY id
CREATE TABLE orders (id Int64, customer_id Nullable(Int32), placed DateTime, shipped Nullable(DateTime64(6, 'Asia/Tokyo')), day Date, qty UInt8, price Decimal(10, 2), discount Nullable(Decimal(5, 3)), weight Nullable(Float64), status String, note Nullable(String), views UInt64) ENGINE = MergeTree ORDER BY id
CREATE TABLE docs (id Int32, body Nullable(String), nums Array(Nullable(Int32)), ratio Nullable(Float32), `CamelCase` Int32) ENGINE = MergeTree ORDER BY id
