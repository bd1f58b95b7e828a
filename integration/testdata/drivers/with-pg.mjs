// Drives clickrunner with node-postgres.
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import pg from 'pg'
import copyStreams from 'pg-copy-streams'
import Cursor from 'pg-cursor'

const database = process.env.PGDATABASE
const client = new pg.Client()
await client.connect()
const copy = (sql, lines) => pipeline(Readable.from(lines), client.query(copyStreams.from(sql)))

for (let i = 1; i <= 10; i++) {
  await client.query('INSERT INTO r (query, database) VALUES ($1, $2)', [`INSERT INTO sink VALUES (${i})`, database])
}
await copy('COPY r (query, database) FROM STDIN', [`INSERT INTO sink VALUES (11)\t${database}\n`])
await client.query('SYSTEM WAIT QUERY RUNNER r STRICT')
const history = await client.query('SELECT status, count(*) FROM system.query_runner_log WHERE database = $1 GROUP BY 1', [database])
console.log('history', history.rows[0].status, history.rows[0].count)

await copy('COPY bulk FROM STDIN', Array.from({ length: 1000 }, (_, i) => `${i + 1}\tnote ${i + 1}\n`))
const cursor = client.query(new Cursor('SELECT id FROM bulk WHERE id > $1', [0]))
let sum = 0
for (let rows; (rows = await cursor.read(64)).length > 0; ) {
  sum += rows.reduce((total, row) => total + row.id, 0)
}
await cursor.close()
console.log('streamed', String(sum))

for (let run = 0; run < 8; run++) {
  const [row] = (await client.query('SELECT * FROM sample')).rows
  assert.deepEqual(
    [row.u64, row.flag, row.missing, row.second, row.texts, row.pair],
    ['18446744073709551615', true, null, new Date('2024-02-28T16:02:03Z'), ['a,b', null, '"{\\}', ''], { a: 1, b: 'x' }],
  )
  const values = Object.values(row)
  const inserted = await client.query(`INSERT INTO copied VALUES (${values.map((_, i) => `$${i + 1}`)})`, values)
  assert.equal(inserted.rowCount, 1)
}

await client.query('SELECT * FROM absent').catch((error) => console.log('error', error.code))
await client.end()
