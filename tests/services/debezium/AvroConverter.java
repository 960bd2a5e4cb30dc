import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/**
 * Stands in for Confluent's converter. AvroData shapes the schema and the datum, and Avro writes
 * them; this class only registers the schema and adds the framing.
 */
public final class AvroConverter implements Converter {
    private final AvroData shaper = new AvroData(100);
    private final ObjectMapper json = new ObjectMapper();
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final Map<List<String>, Integer> ids = new HashMap<>();
    private String registry;
    private String suffix;

    @Override
    public void configure(Map<String, ?> settings, boolean isKey) {
        registry = (String) settings.get("schema.registry.url");
        suffix = isKey ? "-key" : "-value";
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        if (value == null) return null;
        var avroSchema = shaper.fromConnectSchema(schema);
        var bytes = new ByteArrayOutputStream();
        try (var out = new DataOutputStream(bytes)) {
            out.writeByte(0);
            out.writeInt(idOf(topic + suffix, avroSchema.toString()));
            var encoder = EncoderFactory.get().directBinaryEncoder(out, null);
            new GenericDatumWriter<>(avroSchema).write(shaper.fromConnectData(schema, value), encoder);
        } catch (IOException | InterruptedException failure) {
            throw new DataException(failure);
        }
        return bytes.toByteArray();
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] value) {
        throw new UnsupportedOperationException("this converter only writes");
    }

    private int idOf(String subject, String schema) throws IOException, InterruptedException {
        var entry = List.of(subject, schema);
        if (!ids.containsKey(entry)) {
            var request = HttpRequest.newBuilder(URI.create(registry + "/subjects/" + subject + "/versions"))
                    .header("Content-Type", "application/vnd.schemaregistry.v1+json")
                    .POST(HttpRequest.BodyPublishers.ofString(json.writeValueAsString(Map.of("schema", schema))))
                    .build();
            String reply = http.send(request, HttpResponse.BodyHandlers.ofString()).body();
            var id = json.readTree(reply).get("id");
            if (id == null) throw new DataException("the registry refused " + schema + ": " + reply);
            ids.put(entry, id.intValue());
        }
        return ids.get(entry);
    }
}
