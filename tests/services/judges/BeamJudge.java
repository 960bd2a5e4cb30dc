import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.cloud.Timestamp;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.reflect.ReflectDatumReader;
import org.apache.beam.sdk.extensions.avro.coders.AvroCoder;
import org.apache.beam.sdk.io.gcp.spanner.changestreams.model.DataChangeRecord;
import org.apache.beam.sdk.io.gcp.spanner.changestreams.model.Mod;
import org.apache.beam.sdk.util.CoderUtils;

/**
 * Reads our output into Beam's own classes, and prints their members as JSON lines.
 *
 * <pre>
 * schema        the schema that AvroCoder gives DataChangeRecord
 * records       decodes bare datums, one in base64 on each line of standard input
 * mods FILE...  reads container files into Mod, by schema resolution
 * </pre>
 */
public final class BeamJudge {
  private static final AvroCoder<DataChangeRecord> CODER = AvroCoder.of(DataChangeRecord.class);
  private static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] arguments) throws Exception {
    switch (arguments[0]) {
      case "schema" -> System.out.println(CODER.getSchema());
      case "records" -> decodeRecords();
      case "mods" -> readMods(Arrays.copyOfRange(arguments, 1, arguments.length));
      default -> throw new IllegalArgumentException(arguments[0]);
    }
    System.out.flush();
  }

  private static void decodeRecords() throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      byte[] datum = Base64.getDecoder().decode(line);
      DataChangeRecord record = CODER.decode(new ByteArrayInputStream(datum));
      if (!Arrays.equals(CoderUtils.encodeToByteArray(CODER, record), datum)) {
        throw new IOException("Beam encodes this record with other bytes: " + record);
      }
      print(record);
    }
  }

  private static void readMods(String[] paths) throws Exception {
    for (String path : paths) {
      ReflectDatumReader<Mod> resolver =
          new ReflectDatumReader<>(null, AvroCoder.of(Mod.class).getSchema());
      try (DataFileReader<Mod> file = new DataFileReader<>(new File(path), resolver)) {
        for (Mod mod : file) {
          print(mod);
        }
      }
    }
  }

  private static void print(Object model) throws Exception {
    System.out.write(JSON.writeValueAsBytes(plain(model)));
    System.out.write('\n');
  }

  /** Beam's objects as maps and lists, and its timestamps as nanoseconds since the epoch. */
  private static Object plain(Object value) throws IllegalAccessException {
    if (value instanceof Timestamp time) {
      return time.getSeconds() * 1_000_000_000 + time.getNanos();
    }
    if (value instanceof List<?> items) {
      List<Object> list = new ArrayList<>();
      for (Object item : items) {
        list.add(plain(item));
      }
      return list;
    }
    if (value == null
        || value instanceof Enum
        || value.getClass().getPackage() != Mod.class.getPackage()) {
      return value;
    }
    Map<String, Object> members = new TreeMap<>();
    for (Field field : value.getClass().getDeclaredFields()) {
      if (!Modifier.isStatic(field.getModifiers())) {
        field.setAccessible(true);
        members.put(field.getName(), plain(field.get(value)));
      }
    }
    return members;
  }
}
