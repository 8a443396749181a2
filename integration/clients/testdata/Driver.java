import java.sql.*;
import java.util.*;

/** Takes a port, an sslmode and queries. Prints the columns of the view purchases, then a line for each query. */
class Driver {
  public static void main(String[] args) throws Exception {
    System.setOut(new java.io.PrintStream(System.out, true, "UTF-8"));
    var url = "jdbc:postgresql://127.0.0.1:" + args[0] + "/postgres?sslmode=" + args[1];
    try (var connection = DriverManager.getConnection(url, "bi", "secret")) {
      var names = new StringJoiner(",");
      for (var columns = connection.getMetaData().getColumns(null, "public", "purchases", "%"); columns.next(); ) {
        names.add(columns.getString("COLUMN_NAME"));
      }
      System.out.println(names);
      connection.setAutoCommit(false); // or the fetch size is ignored
      for (var query : Arrays.copyOfRange(args, 2, args.length)) {
        try (var statement = connection.prepareStatement(query)) {
          statement.setInt(1, 1);
          statement.setFetchSize(1);
          // From the sixth run on, the statement has a name and its results are binary.
          var answers = new TreeSet<String>();
          for (int run = 0; run < 7; run++) answers.add(rows(statement.executeQuery()));
          System.out.println(String.join(" or ", answers));
        } catch (SQLException e) {
          System.out.println(e.getSQLState());
        }
        connection.rollback();
      }
    }
  }

  static String rows(ResultSet result) throws SQLException {
    var rows = new StringJoiner(";");
    while (result.next()) {
      var cells = new StringJoiner("|");
      for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) cells.add(Objects.toString(result.getObject(i), ""));
      rows.add(cells.toString());
    }
    return rows.toString();
  }
}
