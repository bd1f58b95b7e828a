import java.sql.Connection;
import java.sql.DriverManager;

/** Queues a job on whichever of several hosts leads. The arguments are the hosts, a user and a password. */
public class FindLeader {
    public static void main(String[] args) throws Exception {
        String url = "jdbc:postgresql://" + args[0] + "/default?targetServerType=primary";
        try (Connection connection = DriverManager.getConnection(url, args[1], args[2])) {
            connection.createStatement().execute("INSERT INTO r VALUES ('INSERT INTO seen VALUES (''jdbc'')')");
        }
    }
}
