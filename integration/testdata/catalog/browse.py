"""Prints what a Python client finds in the catalog."""
import asyncio
import os
import sys

SCHEMA = os.environ["PGDATABASE"]


def sqlalchemy():
    from sqlalchemy import MetaData, Table, create_engine, inspect

    engine = create_engine("postgresql+psycopg2://")
    found = inspect(engine)
    print(found.default_schema_name, SCHEMA in found.get_schema_names(), found.has_table("orders"), found.has_table("absent"))
    print(sorted(found.get_table_names()), found.get_view_names(), found.get_view_definition("notes"))
    print(found.get_table_comment("orders")["text"])
    for column in found.get_columns("orders"):
        print(column["name"], column["type"].compile(engine.dialect), column["nullable"], column["default"], column["comment"], sep="|")
    print(found.get_pk_constraint("orders")["constrained_columns"], found.get_unique_constraints("orders"), found.get_foreign_keys("orders"))
    print([(index["name"], index["unique"], index["column_names"]) for index in found.get_indexes("orders")])
    print(Table("query_runner_log", MetaData(), schema="system", autoload_with=engine).c.status.type)


def odbc():
    import pyodbc

    login = "Server={PGHOST};Port={PGPORT};Database={PGDATABASE};Uid={PGUSER};Pwd={PGPASSWORD}".format(**os.environ)
    cursor = pyodbc.connect("Driver={PostgreSQL Unicode};" + login).cursor()
    print([(row.table_name, row.table_type) for row in cursor.tables(schema=SCHEMA)])
    for row in cursor.columns(table="orders", schema=SCHEMA).fetchall():
        print(row.ordinal_position, row.column_name, row.type_name, row.nullable, row.column_def, sep="|")
    print(cursor.primaryKeys("orders", schema=SCHEMA).fetchall(), cursor.foreignKeys(foreignTable="orders", foreignSchema=SCHEMA).fetchall())
    print([(row.index_name, row.non_unique, row.column_name) for row in cursor.statistics("orders", schema=SCHEMA) if row.index_name])
    print(cursor.rowIdColumns("orders", schema=SCHEMA).fetchall(), cursor.procedures("absent").fetchall())


async def look_up_types():
    import asyncpg

    conn = await asyncpg.connect()
    statement = await conn.prepare("SELECT sizes FROM orders WHERE id = ANY ($1)")
    print([parameter.name for parameter in statement.get_parameters()], [column.type.name for column in statement.get_attributes()])
    print(await statement.fetch([1]), await conn.fetchval("SELECT $1::int8[]", [1, None]))
    await conn.set_type_codec("uuid", schema="pg_catalog", encoder=str, decoder=str.upper, format="text")
    print(await conn.fetchval("SELECT $1::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"))
    print(dict(await conn.fetchrow("SELECT typname, typtype, oid, typacl FROM pg_type WHERE oid = $1", 23)))
    await conn.close()


{"sqlalchemy": sqlalchemy, "odbc": odbc, "asyncpg": lambda: asyncio.run(look_up_types())}[sys.argv[1]]()
