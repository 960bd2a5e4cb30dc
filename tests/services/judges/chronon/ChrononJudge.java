import ai.chronon.api.DataType;
import ai.chronon.online.Mutation;
import ai.chronon.online.StreamDecoder;
import ai.chronon.online.serde.AvroConversions;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.message.BinaryMessageDecoder;

/**
 * Usage: ChrononJudge SCHEMA_PATH. Each line of standard input has a mode, the fingerprint of the
 * schema to read with, and a Kafka value in base64. For each it prints a JSON line: in the mode
 * "convert" the whole record as Chronon's row, and in "decode" the two rows that the documented
 * decoder gives.
 */
public final class ChrononJudge {
  public static void main(String[] arguments) throws Exception {
    ObjectMapper json = new ObjectMapper();
    Map<String, StreamDecoder> decoders = new HashMap<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      String schema = Files.readString(Path.of(arguments[0], words[1] + ".avsc"));
      byte[] value = Base64.getDecoder().decode(words[2]);
      Object result;
      if (words[0].equals("convert")) {
        result = convert(new Schema.Parser().parse(schema), value);
      } else {
        if (!decoders.containsKey(words[1])) {
          decoders.put(words[1], shipped(new SpanlineDecoder(schema, arguments[0])));
        }
        Mutation mutation = decoders.get(words[1]).decode(value);
        result = new Object[] {mutation.before(), mutation.after()};
      }
      System.out.write(json.writeValueAsBytes(plain(result)));
      System.out.write('\n');
    }
    System.out.flush();
  }

  private static Object convert(Schema schema, byte[] value) throws Exception {
    DataType type = AvroConversions.toChrononSchema(schema, false);
    Object record = new BinaryMessageDecoder<>(GenericData.get(), schema).decode(value);
    return AvroConversions.toChrononRow(record, type);
  }

  /** As Spark sends it to an executor. */
  private static StreamDecoder shipped(StreamDecoder decoder) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(decoder);
    }
    return (StreamDecoder)
        new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  /** Fails on any class that Chronon's rows may not hold. */
  private static Object plain(Object value) {
    if (value instanceof Object[] row) {
      return plain(Arrays.asList(row));
    }
    if (value instanceof List<?> items) {
      return items.stream().map(ChrononJudge::plain).toList();
    }
    if (value instanceof Float || value instanceof Double) {
      return Map.of("float", Double.toHexString(((Number) value).doubleValue()));
    }
    if (value == null
        || value instanceof Long
        || value instanceof Boolean
        || value instanceof String
        || value instanceof byte[]) {
      return value;
    }
    throw new IllegalArgumentException("a row holds a " + value.getClass());
  }
}
