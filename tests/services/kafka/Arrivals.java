import java.io.PrintWriter;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/**
 * {@code Arrivals BOOTSTRAP TOPIC FILE} follows a topic as a read_committed consumer, and prints
 * "ready" once it does. For each partition in each poll, the file gets a line with the partition, its
 * last offset and the time in microseconds. When its input closes, it reads to the end and exits.
 */
public final class Arrivals {
    private final KafkaConsumer<?, ?> consumer;
    private final PrintWriter file;

    private Arrivals(String bootstrap, PrintWriter file) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed",
                "max.poll.records", 100_000, "max.partition.fetch.bytes", 16 << 20, "enable.metrics.push", false);
        consumer = new KafkaConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer());
        this.file = file;
    }

    public static void main(String[] arguments) throws Exception {
        try (var file = new PrintWriter(arguments[2])) {
            new Arrivals(arguments[0], file).follow(arguments[1]);
        }
        System.exit(0);
    }

    private void follow(String topic) {
        var partitions = consumer.partitionsFor(topic).stream()
                .map(info -> new TopicPartition(topic, info.partition())).toList();
        consumer.assign(partitions);
        partitions.forEach(partition -> consumer.seek(partition, 0));
        poll();
        System.out.println("ready");

        var input = new Thread(() -> new Scanner(System.in).hasNext());
        input.start();
        while (input.isAlive()) poll();

        var ends = consumer.endOffsets(partitions);
        while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) poll();
    }

    private void poll() {
        var records = consumer.poll(Duration.ofMillis(100));
        long micros = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
        for (var partition : records.partitions()) {
            var received = records.records(partition);
            file.println(partition.partition() + " " + received.get(received.size() - 1).offset() + " " + micros);
        }
    }
}
