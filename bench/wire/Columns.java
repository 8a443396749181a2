import java.sql.DriverManager;

/** Usage: Columns URL TABLE_PATTERN. Prints the minimum getColumns latency of 5 runs in milliseconds, then a digest of its rows. */
class Columns {
  public static void main(String[] args) throws Exception {
    var address = new java.net.URI(args[0]);
    var url = "jdbc:postgresql://" + address.getHost() + ":" + address.getPort() + address.getPath();
    try (var connection = DriverManager.getConnection(url, address.getUserInfo(), "")) {
      long best = Long.MAX_VALUE;
      int count = 0, digest = 0;
      for (int run = 0; run < 5; run++) {
        long start = System.nanoTime();
        var columns = connection.getMetaData().getColumns(null, "public", args[1], "%");
        best = Math.min(best, System.nanoTime() - start);
        for (count = digest = 0; columns.next(); count++) {
          for (var field : "TABLE_NAME COLUMN_NAME TYPE_NAME COLUMN_SIZE IS_NULLABLE COLUMN_DEF REMARKS ORDINAL_POSITION".split(" ")) {
            digest = 31 * digest + String.valueOf(columns.getString(field)).hashCode();
          }
        }
      }
      System.out.println(best / 1e6 + " " + count + " columns " + digest);
    }
  }
}
