"""Drives clickrunner with asyncpg, through its pool."""
import asyncio
import datetime
import decimal
import json
import os

import asyncpg

database = os.environ["PGDATABASE"]


async def queue(conn):
    jobs = [(f"INSERT INTO sink VALUES ({i})", database) for i in range(1, 12)]
    await conn.executemany("INSERT INTO r (query, database) VALUES ($1, $2)", jobs[:10])
    await conn.copy_records_to_table("r", records=jobs[10:], columns=["query", "database"])
    await conn.execute("SYSTEM WAIT QUERY RUNNER r STRICT")
    print("history", *await conn.fetchrow("SELECT status, count(*) FROM system.query_runner_log WHERE database = $1 GROUP BY 1", database))


async def load(conn):
    await conn.copy_records_to_table("bulk", records=[(i, f"note {i}") for i in range(1, 1001)])
    async with conn.transaction():
        print("streamed", sum([row[0] async for row in conn.cursor("SELECT id FROM bulk WHERE id > $1", 0, prefetch=64)]))


async def round_trip(conn):
    for _ in range(8):
        row = await conn.fetchrow("SELECT * FROM sample")
        assert row["u64"] == 2**64 - 1 and row["flag"] is True and row["missing"] is None, row
        assert row["price"] == decimal.Decimal("-1234567890123456789012345678.0123456789"), row
        assert row["second"] == datetime.datetime(2024, 2, 28, 16, 2, 3, tzinfo=datetime.timezone.utc), row
        assert row["numbers"] == [1, -2] and json.loads(row["pair"]) == {"a": 1, "b": "x"}, row
        places = ", ".join(f"${i + 1}" for i in range(len(row)))
        assert await conn.execute(f"INSERT INTO copied VALUES ({places})", *row) == "INSERT 0 1"


async def fail(conn):
    try:
        await conn.fetch("SELECT * FROM absent")
    except asyncpg.PostgresError as error:
        print("error", error.sqlstate)


async def main():
    async with asyncpg.create_pool(min_size=1, max_size=1) as pool:
        for step in queue, load, round_trip, fail:
            async with pool.acquire() as conn:
                await step(conn)


asyncio.run(main())
