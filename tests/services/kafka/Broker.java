import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** Formats a broker's storage if it is new, and runs the broker, in one JVM. */
public final class Broker {
    private static final String CLUSTER_ID = "c3BhbmxpbmUtdGVzdHMtMQ";

    public static void main(String[] arguments) throws Exception {
        String file = arguments[0];
        String[] format = {"format", "--ignore-formatted", "-t", CLUSTER_ID, "-c", file};
        if (StorageTool.execute(format, System.err) != 0) System.exit(1);

        var server = new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(file)), Time.SYSTEM);
        try {
            server.startup();
        } catch (RuntimeException failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(server::shutdown));
        System.out.println("ready");
        server.awaitShutdown();
    }
}
