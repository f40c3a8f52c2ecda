import java.util.Scanner;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/** A Flink application as a team would write it, which runs the SQL in its jar. */
public class RunSql {
    public static void main(String[] arguments) {
        TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        tables.getConfig().set("pipeline.name", "theirs").set("execution.checkpointing.interval", "3 s");
        for (String statement : read("definitions.sql").split(";\n")) {
            if (!statement.trim().isEmpty()) {
                tables.executeSql(statement);
            }
        }
        tables.executeSql(read("inserts.sql"));
    }

    private static String read(String name) {
        return new Scanner(RunSql.class.getResourceAsStream(name), "UTF-8").useDelimiter("\\A").next();
    }
}
