import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.*;
import java.time.Instant;
import java.util.Collections;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyManager;

/** Drives clickrunner with pgjdbc. */
public class WithJdbc {
    static final String DATABASE = System.getenv("PGDATABASE");

    public static void main(String[] args) throws Exception {
        String url = "jdbc:postgresql://" + System.getenv("PGHOST") + ":" + System.getenv("PGPORT") + "/" + DATABASE;
        try (Connection conn = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            assert conn.isValid(60);
            CopyManager copy = conn.unwrap(PGConnection.class).getCopyAPI();
            queue(conn, copy);
            load(conn, copy);
            roundTrip(conn);
            try {
                conn.createStatement().executeQuery("SELECT * FROM absent");
            } catch (SQLException error) {
                System.out.println("error " + error.getSQLState());
            }
        }
    }

    static void queue(Connection conn, CopyManager copy) throws Exception {
        PreparedStatement insert = conn.prepareStatement("INSERT INTO r (query, database) VALUES (?, ?)");
        for (int i = 1; i <= 10; i++) {
            insert.setString(1, "INSERT INTO sink VALUES (" + i + ")");
            insert.setString(2, DATABASE);
            insert.addBatch();
        }
        for (int count : insert.executeBatch()) {
            assert count == 1;
        }
        copy.copyIn("COPY r (query, database) FROM STDIN", new StringReader("INSERT INTO sink VALUES (11)\t" + DATABASE + "\n"));
        conn.createStatement().execute("SYSTEM WAIT QUERY RUNNER r STRICT");
        PreparedStatement history = conn.prepareStatement("SELECT status, count(*) FROM system.query_runner_log WHERE database = ? GROUP BY 1");
        history.setString(1, DATABASE);
        ResultSet rows = history.executeQuery();
        rows.next();
        System.out.println("history " + rows.getString(1) + " " + rows.getLong(2));
    }

    static void load(Connection conn, CopyManager copy) throws Exception {
        StringBuilder data = new StringBuilder();
        PreparedStatement insert = conn.prepareStatement("INSERT INTO bulk VALUES (?, ?)");
        for (int i = 1; i <= 500; i++) {
            data.append(i + ",note " + i + "\n");
            insert.setInt(1, 500 + i);
            insert.setString(2, "note " + (500 + i));
            insert.addBatch();
        }
        insert.executeBatch();
        copy.copyIn("COPY bulk FROM STDIN (FORMAT csv)", new StringReader(data.toString()));

        conn.setAutoCommit(false);
        PreparedStatement select = conn.prepareStatement("SELECT id FROM bulk WHERE id > ?");
        select.setLong(1, 0);
        select.setFetchSize(64);
        long sum = 0;
        for (ResultSet rows = select.executeQuery(); rows.next(); ) {
            sum += rows.getInt(1);
        }
        conn.setAutoCommit(true);
        System.out.println("streamed " + sum);
    }

    // From the sixth run on, the driver uses named statements and binary results.
    static void roundTrip(Connection conn) throws Exception {
        PreparedStatement select = conn.prepareStatement("SELECT * FROM sample");
        PreparedStatement echo = conn.prepareStatement("SELECT ?::timestamp");
        Timestamp leap = Timestamp.valueOf("2024-02-29 01:02:03.000004");
        for (int run = 0; run < 8; run++) {
            ResultSet row = select.executeQuery();
            row.next();
            assert row.getLong("i64") == Long.MIN_VALUE && row.getBoolean("flag") && row.getObject("missing") == null;
            assert row.getBigDecimal("u64").equals(new BigDecimal("18446744073709551615"));
            assert row.getTimestamp("second").toInstant().equals(Instant.parse("2024-02-28T16:02:03Z"));
            int columns = row.getMetaData().getColumnCount();
            PreparedStatement insert = conn.prepareStatement("INSERT INTO copied VALUES (" + String.join(", ", Collections.nCopies(columns, "?")) + ")");
            for (int i = 1; i <= columns; i++) {
                insert.setObject(i, row.getObject(i));
            }
            int written = insert.executeUpdate();
            assert written == 1;

            echo.setTimestamp(1, leap);
            ResultSet echoed = echo.executeQuery();
            echoed.next();
            assert echoed.getTimestamp(1).equals(leap);
        }
    }
}
