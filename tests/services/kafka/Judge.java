import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own clients, as a witness. {@code Judge BOOTSTRAP COMMAND...} runs one command. Without a
 * command, it reads one from each line of its input, with tabs between the words, and ends each
 * answer with an empty line. Answers are JSON lines.
 */
public final class Judge {
    private static final long TIMEOUT_MS = 60_000;

    private final PrintStream out = new PrintStream(new BufferedOutputStream(System.out), false, UTF_8);
    private final ObjectMapper json = new ObjectMapper();
    private final String bootstrap;
    private final Admin admin;
    private KafkaProducer<String, String> holder;

    private interface Visitor {
        void visit(ConsumerRecord<byte[], byte[]> record) throws Exception;
    }

    private Judge(String bootstrap) {
        this.bootstrap = bootstrap;
        admin = Admin.create(settings());
    }

    public static void main(String[] arguments) throws Exception {
        var judge = new Judge(arguments[0]);
        if (arguments.length > 1) judge.run(List.of(arguments).subList(1, arguments.length));
        else judge.serve();
        judge.out.flush();
        System.exit(0);
    }

    private void serve() throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                run(List.of(line.split("\t")));
            } catch (Exception failure) {
                print(Map.of("error", failure.toString()));
            }
            out.println();
            out.flush();
        }
    }

    private void run(List<String> words) throws Exception {
        String subject = words.get(1);
        List<String> rest = words.subList(2, words.size());
        switch (words.get(0)) {
            case "read" -> read(subject, rest.get(0), record -> print(describe(record)));
            case "count" -> count(subject, rest.get(0));
            case "reach" -> reach(json.readValue(subject, new TypeReference<>() {}));
            case "topics" -> print(topics(subject));
            case "describe" -> describeTopic(subject);
            case "create" -> create(subject, Integer.parseInt(rest.get(0)), rest.subList(1, rest.size()));
            case "configure" -> configure(subject, rest.get(0), rest.get(1));
            case "delete" -> admin.deleteTopics(topics(subject)).all().get();
            case "scram" -> addScramAccount(subject, rest.get(0));
            case "quota" -> limitProducer(subject, rest.get(0));
            case "allow" -> allow(subject, rest.get(0), rest.get(1), rest.subList(2, rest.size()));
            case "place" -> place(subject, rest);
            case "send" -> send(subject, rest.get(0), rest.get(1));
            case "hold" -> hold(subject);
            case "release" -> release();
            default -> throw new IllegalArgumentException("no such command: " + words.get(0));
        }
    }

    private Map<String, Object> settings(String... namesAndValues) {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", bootstrap));
        for (int i = 0; i < namesAndValues.length; i += 2)
            settings.put(namesAndValues[i], namesAndValues[i + 1]);
        return settings;
    }

    private void print(Object value) throws Exception {
        out.println(json.writeValueAsString(value));
    }

    private List<String> topics(String regex) throws Exception {
        return admin.listTopics().names().get().stream().filter(n -> n.matches(regex)).sorted().toList();
    }

    /**
     * The view is "committed" (what a read_committed consumer sees now), "settled" (the same, once
     * every open transaction has ended) or "uncommitted".
     */
    private void read(String regex, String view, Visitor visitor) throws Exception {
        String isolation = view.equals("uncommitted") ? "read_uncommitted" : "read_committed";
        try (var consumer = consumer(isolation)) {
            var partitions = new ArrayList<TopicPartition>();
            for (String topic : topics(regex))
                for (var info : consumer.partitionsFor(topic))
                    partitions.add(new TopicPartition(topic, info.partition()));
            if (partitions.isEmpty()) return;
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            readUntil(consumer, view.equals("settled") ? trueEnds(partitions) : consumer.endOffsets(partitions), visitor);
        }
    }

    /** Prints what a read_committed consumer finds before the offsets of a watermark record. */
    private void reach(Map<String, Map<Integer, Long>> offsets) throws Exception {
        var ends = new HashMap<TopicPartition, Long>();
        offsets.forEach((topic, ofTopic) -> ofTopic.forEach((p, end) -> ends.put(new TopicPartition(topic, p), end)));
        if (ends.isEmpty()) return;
        try (var consumer = consumer("read_committed")) {
            consumer.assign(ends.keySet());
            consumer.seekToBeginning(ends.keySet());
            readUntil(consumer, ends, record -> {
                if (record.offset() < offsets.get(record.topic()).get(record.partition())) print(describe(record));
            });
        }
    }

    private KafkaConsumer<byte[], byte[]> consumer(String isolation) {
        var settings = settings("isolation.level", isolation, "fetch.max.wait.ms", "10",
                "allow.auto.create.topics", "false", "enable.metrics.push", "false");
        return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private static void readUntil(KafkaConsumer<byte[], byte[]> consumer, Map<TopicPartition, Long> ends,
            Visitor visitor) throws Exception {
        long deadline = System.currentTimeMillis() + TIMEOUT_MS;
        while (ends.keySet().stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
            for (var record : consumer.poll(Duration.ofMillis(20))) {
                visitor.visit(record);
                deadline = System.currentTimeMillis() + TIMEOUT_MS;
            }
            if (System.currentTimeMillis() > deadline)
                throw new IllegalStateException("a transaction stays open before " + ends);
        }
    }

    private Map<TopicPartition, Long> trueEnds(List<TopicPartition> partitions) throws Exception {
        var latest = new HashMap<TopicPartition, OffsetSpec>();
        partitions.forEach(partition -> latest.put(partition, OffsetSpec.latest()));
        var ends = new HashMap<TopicPartition, Long>();
        admin.listOffsets(latest).all().get().forEach((p, info) -> ends.put(p, info.offset()));
        return ends;
    }

    private void count(String regex, String view) throws Exception {
        long[] count = {0};
        read(regex, view, record -> count[0]++);
        print(count[0]);
    }

    /** Jackson writes bytes in base64. */
    private static Map<String, Object> describe(ConsumerRecord<byte[], byte[]> record) {
        var headers = new LinkedHashMap<String, String>();
        for (var header : record.headers())
            headers.put(header.key(), header.value() == null ? null : new String(header.value(), UTF_8));
        var fields = new LinkedHashMap<String, Object>();
        fields.put("topic", record.topic());
        fields.put("partition", record.partition());
        fields.put("offset", record.offset());
        fields.put("timestamp", record.timestamp());
        fields.put("key", record.key() == null ? null : new String(record.key(), UTF_8));
        fields.put("key_bytes", record.key());
        fields.put("headers", headers);
        fields.put("value", record.value());
        return fields;
    }

    private void describeTopic(String topic) throws Exception {
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        var fields = new HashMap<String, Object>();
        for (var entry : admin.describeConfigs(List.of(resource)).all().get().get(resource).entries())
            fields.put(entry.name(), entry.value());
        var description = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
        fields.put("partitions", description.partitions().size());
        print(fields);
    }

    private void create(String topic, int partitions, List<String> pairs) throws Exception {
        var config = new HashMap<String, String>();
        for (String pair : pairs) config.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
        admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1).configs(config))).all().get();
    }

    private void configure(String topic, String name, String value) throws Exception {
        var change = new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    }

    private void addScramAccount(String user, String password) throws Exception {
        var info = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096);
        admin.alterUserScramCredentials(List.of(new UserScramCredentialUpsertion(user, info, password))).all().get();
    }

    /** The rate is in bytes a second, or "none". */
    private void limitProducer(String clientId, String rate) throws Exception {
        var entity = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, clientId));
        var change = new ClientQuotaAlteration.Op("producer_byte_rate", rate.equals("none") ? null : Double.valueOf(rate));
        admin.alterClientQuotas(List.of(new ClientQuotaAlteration(entity, List.of(change)))).all().get();
    }

    private void allow(String user, String type, String prefix, List<String> operations) throws Exception {
        var pattern = new ResourcePattern(ResourceType.fromString(type), prefix, PatternType.PREFIXED);
        var bindings = new ArrayList<AclBinding>();
        for (String operation : operations)
            bindings.add(new AclBinding(pattern, new AccessControlEntry(
                    "User:" + user, "*", AclOperation.fromString(operation), AclPermissionType.ALLOW)));
        admin.createAcls(bindings).all().get();
    }

    /** Sends each key with the Java producer, and prints the partitions that it chose. */
    private void place(String topic, List<String> keys) throws Exception {
        var text = new StringSerializer();
        var partitions = new HashMap<String, Integer>();
        try (var producer = new KafkaProducer<>(settings("linger.ms", "0"), text, text)) {
            for (String key : keys)
                partitions.put(key, producer.send(new ProducerRecord<>(topic, key, "")).get().partition());
        }
        print(partitions);
    }

    /** To the first partition. The value is "null", or "=" and base64. */
    private void send(String topic, String key, String value) throws Exception {
        byte[] bytes = value.equals("null") ? null : Base64.getDecoder().decode(value.substring(1));
        try (var producer = new KafkaProducer<>(settings("linger.ms", "0", "enable.idempotence", "false"),
                new StringSerializer(), new ByteArraySerializer())) {
            producer.send(new ProducerRecord<>(topic, 0, key, bytes)).get();
        }
    }

    /** Leaves a transaction open in the topic's first partition, until release. */
    private void hold(String topic) throws Exception {
        var text = new StringSerializer();
        holder = new KafkaProducer<>(settings("transactional.id", "holder-" + topic), text, text);
        holder.initTransactions();
        holder.beginTransaction();
        holder.send(new ProducerRecord<>(topic, 0, "held", "")).get();
    }

    private void release() {
        holder.abortTransaction();
        holder.close();
    }
}
