import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/**
 * Debezium gives a delete and its tombstone one list of headers, and adds to it when the delete is
 * acknowledged. If Connect is then reading it for the tombstone, the task dies. So this drops the
 * headers without reading them, which Connect's own transformations cannot.
 */
public final class WithoutHeaders implements Transformation<SourceRecord> {
    @Override
    public SourceRecord apply(SourceRecord record) {
        return record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
                record.valueSchema(), record.value(), record.timestamp(), List.of());
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
