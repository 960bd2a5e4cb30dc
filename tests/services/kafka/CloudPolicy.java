import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Holds each new topic that has "cloud" in its name to limits like Confluent Cloud's. */
public final class CloudPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        if (!request.topic().contains("cloud")) return;
        check(request, "segment.bytes", 50 << 20, 1 << 30);
        check(request, "segment.ms", 4 * 3600 * 1000, Long.MAX_VALUE);
        check(request, "max.message.bytes", 0, 8 << 20);
    }

    private static void check(RequestMetadata request, String name, long least, long most) {
        String value = request.configs().get(name);
        if (value != null && (Long.parseLong(value) < least || Long.parseLong(value) > most))
            throw new PolicyViolationException(name + " must be from " + least + " to " + most);
    }

    @Override
    public void configure(Map<String, ?> config) {}

    @Override
    public void close() {}
}
