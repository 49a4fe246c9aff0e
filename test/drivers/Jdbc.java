// test/t/612_drivers.pl puts the guide's lines in place of GUIDE.

import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;

class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        var env = System.getenv();
        var url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE");
        var connection = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"));
        // GUIDE

        var uncast = connection.prepareStatement("SELECT * FROM stock.place_cart('uncast', ?)");
        uncast.setString(1, "[]");
        try {
            uncast.executeQuery();
        } catch (SQLException error) {
            System.out.println("no cast: " + error.getSQLState());
        }

        var capped = connection.prepareStatement("SELECT * FROM stock.take_events('capped')");
        capped.setMaxRows(1);
        for (var events = capped.executeQuery(); events.next(); ) {
            System.out.println("event");
        }
    }
}
