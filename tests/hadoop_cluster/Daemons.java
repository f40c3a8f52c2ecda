import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;

/** Runs HDFS, and YARN if asked, until its input ends. The arguments are a port for reports, a user and that choice. */
public class Daemons {
    private static FileSystem files;
    private static ResourceManager manager;

    public static void main(String[] arguments) {
        try {
            DefaultMetricsSystem.setMiniClusterMode(true);
            startHdfs(arguments[1]);
            if (Boolean.parseBoolean(arguments[2])) {
                startYarn();
            }
            report(Integer.parseInt(arguments[0]));
            System.in.read();
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        ProcessHandle.current().descendants().forEach(process -> process.destroyForcibly());
        Runtime.getRuntime().halt(1);
    }

    private static void startHdfs(String user) throws Exception {
        NameNode.format(new HdfsConfiguration());
        NameNode names = NameNode.createNameNode(new String[0], new HdfsConfiguration());
        DataNode.createDataNode(new String[0], new HdfsConfiguration());
        while (names.getNamesystem().getNumLiveDataNodes() == 0 || names.isInSafeMode()) {
            Thread.sleep(50);
        }
        files = FileSystem.get(new Configuration());
        for (String folder : new String[] {"/user/" + user, "/onceql", "/tmp"}) {
            files.mkdirs(new Path(folder));
            files.setOwner(new Path(folder), user, null);
        }
    }

    private static void startYarn() throws Exception {
        manager = new ResourceManager();
        manager.init(new YarnConfiguration());
        // In this release, that thread spins.
        manager.getRMContext().getDelegationTokenRenewer().setDelegationTokenRenewerPoolTracker(false);
        manager.start();
        NodeManager node = new NodeManager();
        node.init(new YarnConfiguration());
        node.start();
        while (manager.getResourceScheduler().getNumClusterNodes() == 0) {
            Thread.sleep(50);
        }
    }

    /** The daemons' own REST APIs don't work from these jars. */
    private static void report(int port) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.createContext("/", exchange -> {
            StringBuilder lines = new StringBuilder();
            if (exchange.getRequestURI().getPath().equals("/files")) {
                listFiles(new Path(exchange.getRequestURI().getQuery()), lines);
            } else {
                listApplications(lines);
            }
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(lines.toString().getBytes(StandardCharsets.UTF_8));
            exchange.close();
        });
        server.start();
    }

    private static void listFiles(Path folder, StringBuilder lines) throws java.io.IOException {
        try {
            for (FileStatus file : files.listStatus(folder)) {
                lines.append(file.getPath().toUri().getPath() + "\t" + file.getOwner() + "\n");
                if (file.isDirectory()) {
                    listFiles(file.getPath(), lines);
                }
            }
        } catch (java.io.FileNotFoundException deleted) {
            // A running job drops its old checkpoints.
        }
    }

    private static void listApplications(StringBuilder lines) {
        if (manager != null) {
            for (RMApp each : new TreeMap<>(manager.getRMContext().getRMApps()).values()) {
                lines.append(each.getApplicationId() + "\t" + each.getName() + "\t" + each.createApplicationState() + "\n");
            }
        }
    }
}
