/* The debezium format where the simulator cannot take it, and the habits of Java that it copies.
 * The expected spellings and orders are those of OpenJDK 25 and Jackson 2.21. */
#include <float.h>
#include <math.h>

#include "encode/encoder.h"
#include "encode/formats/registry.h"
#include "encode/java_json.h"
#include "engine/sink/host.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

/* Java -----------------------------------------------------------------------------------------*/

TEST(doubles_are_spelled_as_java_spells_them) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0, "0.0"},
        {-0.0, "-0.0"},
        {100, "100.0"},
        {-12.5, "-12.5"},
        {0.001, "0.001"},
        {0.00099, "9.9E-4"},
        {9999999.5, "9999999.5"},
        {1e7, "1.0E7"},
        {2e23, "2.0E23"},
        {0.30000000000000004, "0.30000000000000004"},
        {0x1p-44, "5.684341886080802E-14"},
        {0x1p-1074, "4.9E-324"},
        {DBL_MAX, "1.7976931348623157E308"},
        {NAN, "\"NaN\""},
        {-INFINITY, "\"-Infinity\""},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        AUTO_BUFFER out = {0};
        sl_java_add_double(&out, cases[i].value);
        expect_bytes(sl_buffer_bytes(&out), cases[i].text);
    }
}

static void check_random_floats(void) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {random_word()};
    AUTO_BUFFER wide = {0};
    AUTO_BUFFER narrow = {0};
    sl_java_add_double(&wide, number.wide);
    sl_java_add_float(&narrow, number.narrow);
    require(!isfinite(number.wide) || strtod(sl_buffer_text(&wide), NULL) == number.wide, "%s",
            wide.data);
    require(!isfinite(number.narrow) || strtof(sl_buffer_text(&narrow), NULL) == number.narrow,
            "%s", narrow.data);
}

TEST(floats_read_back_as_they_were) {
    for_each_seed(20000, check_random_floats);
}

TEST(strings_are_escaped_as_jackson_escapes_them) {
    AUTO_BUFFER out = {0};
    sl_java_add_string(&out, SL_LITERAL("a\0\x1f\x7f\n\"\\/é東\xEF\xBF\xBF🏦z"));
    expect_bytes(sl_buffer_bytes(&out),
                 "\"a\\u0000\\u001F\x7f\\n\\\"\\\\/é東\xEF\xBF\xBF\\uD83C\\uDFE6z\"");
}

static void expect_map_order(const char *inserted, const char *expected) {
    sl_bytes names[32];
    size_t order[SL_COUNT(names)], count = 0;
    for (sl_bytes rest = sl_text(inserted); sl_bytes_split(&rest, ' ', &names[count]);)
        count++;
    sl_java_map_order(names, count, sl_java_map_buckets(names, count), order);
    AUTO_BUFFER listed = {0};
    for (size_t i = 0; i < count; i++)
        sl_buffer_printf(&listed, "%s%.*s", i > 0 ? " " : "", SL_SPAN(names[order[i]]));
    expect_bytes(sl_buffer_bytes(&listed), expected);
}

TEST(names_come_in_the_order_of_a_hash_map) {
    /* A hash is of UTF-16. */
    expect_map_order("SingerId AlbumId größe 東京 🏦", "🏦 größe AlbumId SingerId 東京");
    /* These share a bucket. */
    expect_map_order("BB Aa C#", "BB Aa C#");
    /* The thirteenth name doubles the buckets. */
    expect_map_order("q b c d e f g h i j k l", "q b c d e f g h i j k l");
    expect_map_order("q b c d e f g h i j k l m", "b c d e f g h i j k l m q");
    /* So does the ninth in one bucket. */
    expect_map_order("1 A Q a q ! 0a 0q", "1 A Q a q ! 0a 0q");
    expect_map_order("1 A Q a q ! 0a 0q 0A", "A a ! 0q 1 Q q 0a 0A");
}

/* The format -----------------------------------------------------------------------------------*/

typedef struct encoded {
    sl_status status;
    sl_error err;
    sl_buffer key, value, key_schema, schema; /* Each ends with NUL. */
} encoded;

static void encoded_free(encoded *result) {
    sl_buffer_free(&result->key);
    sl_buffer_free(&result->value);
    sl_buffer_free(&result->key_schema);
    sl_buffer_free(&result->schema);
}
#define AUTO_ENCODED SL_AUTO(encoded_free) encoded

static void keep(sl_buffer *copy, sl_bytes bytes) {
    sl_buffer_add(copy, bytes);
    sl_buffer_text(copy);
}

/* Inserts one row, in JSON without schemas. `key` and `values` have ' for ". */
static encoded encode(sl_change_record record, const char *key, const char *values) {
    const sl_format_config format_config = {.format = sl_formats[SL_FORMAT_DEBEZIUM],
                                            .encoding = SL_ENCODING_JSON,
                                            .rows = SL_ROWS_UNCHOSEN};
    static const sl_source_facts source = {.project = "p", .instance = "i", .database = "d"};
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = sl_schema_cache_new();
    SL_AUTO(sl_encoder_free)
    sl_encoder *encoder =
        sl_encoder_new((sl_encoder_setup){.format_config = &format_config,
                                          .untyped_format = sl_formats[SL_FORMAT_MOD],
                                          .source = &source,
                                          .schemas = schemas,
                                          .log = {.connector = "1st-bank"}});
    SL_AUTO_FREE char *key_json = with_double_quotes(key);
    SL_AUTO_FREE char *values_json = with_double_quotes(values);
    record.operation = SL_INSERT;
    record.table_columns = record.columns;
    record.mods = &(sl_mod){.key = sl_text(key_json), .new_values = sl_text(values_json)};
    record.mod_count = 1;

    encoded result = {0};
    AUTO_BUFFER bytes = {0};
    sl_outputs outputs = {0};
    result.status = sl_encoder_add(encoder, &record, &bytes, &outputs, &result.err);
    SL_FOR_EACH (output, &outputs) {
        if (output->is_unreadable) {
            result.status =
                sl_fail(&result.err, SL_FATAL, "%s", bytes.data + output->reason.offset);
            continue;
        }
        keep(&result.key,
             (sl_bytes){bytes.data + output->format_key.offset, output->format_key.size});
        keep(&result.value, (sl_bytes){bytes.data + output->value.offset, output->value.size});
        keep(&result.key_schema, output->key_schema->json);
        keep(&result.schema, output->schema->json);
    }
    free(outputs.items);
    return result;
}

static void expect_part(const sl_buffer *text, const char *part) {
    SL_AUTO_FREE char *expected = with_double_quotes(part);
    require(text->data != NULL && strstr(text->data, expected) != NULL, "%s is not in %s", expected,
            text->data);
}

static sl_column column(const char *name, sl_type_code code, int64_t ordinal, bool is_key) {
    return (sl_column){.name = sl_text(name),
                       .type_json = SL_LITERAL("{}"),
                       .type = {.code = code},
                       .ordinal = ordinal,
                       .is_key = is_key,
                       .is_not_null = is_key};
}

static sl_change_record change_to(const char *table, const sl_column *columns, size_t count) {
    return (sl_change_record){.table = sl_text(table),
                              .commit_time = 1500 * SL_MICROSECOND,
                              .transaction_id = SL_LITERAL("tx"),
                              .sequence = SL_LITERAL("00000010"),
                              .columns = sl_columns_make(columns, count)};
}

TEST(a_key_has_javas_order_and_spellings) {
    const sl_column columns[] = {column("SingerId", SL_TYPE_FLOAT64, 1, true),
                                 column("AlbumId", SL_TYPE_STRING, 2, true)};
    AUTO_ENCODED result =
        encode(change_to("Albums", columns, 2), "{'AlbumId':'\\u001b🏦','SingerId':1e+21}", "{}");
    expect_bytes(sl_buffer_bytes(&result.key),
                 "{\"AlbumId\":\"\\u001B\\uD83C\\uDFE6\",\"SingerId\":1.0E21}");
}

TEST(a_snapshot_row_is_a_read_outside_any_transaction) {
    const sl_column id = column("Id", SL_TYPE_INT64, 1, true);
    sl_change_record record = change_to("T", &id, 1);
    record.is_snapshot = true;
    record.transaction_id = record.sequence = SL_LITERAL("");
    AUTO_ENCODED result = encode(record, "{'Id':'7'}", "{}");
    expect_part(&result.value, "{'before':null,'after':{'Id':7},");
    expect_part(&result.value,
                "'ts_ms':1,'snapshot':'true','db':'d','sequence':null,'ts_us':1500,");
    expect_part(&result.value, "'server_transaction_id':null,");
    expect_part(&result.value, "'op':'r','ts_ms':1,");
}

TEST(a_sequence_is_split_as_debezium_splits_it) {
    static const char *const cases[][3] = {
        {"00000000", "'sequence':'0'", "'record_sequence_prefix':null"},
        {"00000010", "'sequence':'10'", "'record_sequence_prefix':null"},
        {"963d1af435fb3e79-0000001f", "'sequence':'31'",
         "'record_sequence_prefix':'963d1af435fb3e79'"},
        {"new-form", "'sequence':'new-form'", "'record_sequence_prefix':null"},
    };
    const sl_column id = column("Id", SL_TYPE_INT64, 1, true);
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_change_record record = change_to("T", &id, 1);
        record.sequence = sl_text(cases[i][0]);
        AUTO_ENCODED result = encode(record, "{'Id':'7'}", "{}");
        expect_part(&result.value, cases[i][1]);
        expect_part(&result.value, cases[i][2]);
    }
}

TEST(what_debezium_cannot_read_is_kept_as_text) {
    const sl_column columns[] = {
        column("Id", SL_TYPE_INT64, 1, true), column("Pair", SL_TYPE_STRUCT, 2, false),
        column("Later", SL_TYPE_UNKNOWN, 3, false), column("Doc", SL_TYPE_JSON, 4, false)};
    AUTO_ENCODED result = encode(change_to("T", columns, 4), "{'Id':'7'}",
                                 "{'Pair':[1,2],'Later':2.50,'Doc':[true]}");
    expect_part(&result.value, "'after':{'Id':7,'Pair':'[1,2]','Later':'2.50','Doc':'[true]'}");
    expect_part(&result.schema, "{'name':'Pair','type':['null','string'],'default':null}");
}

TEST(only_names_that_avro_forbids_are_changed_and_only_for_avro) {
    const sl_column columns[] = {column("pos_x10", SL_TYPE_INT64, 1, true),
                                 column("a\"b", SL_TYPE_BOOL, 2, false)};
    AUTO_ENCODED result = encode(change_to("größe-2", columns, 2), "{'pos_x10':'7'}", "{}");
    expect_part(&result.value, "'after':{'pos_x10':7,'a\\'b':null}");
    expect_part(&result.key_schema,
                "'namespace':'gr__e_2','fields':[{'name':'pos_x10','type':'long'}]");
    expect_part(&result.schema, "{'name':'a_x22b',");
    expect_part(&result.schema, "'connect.name':'_1st_bank.gr__e_2.Envelope'");
}

TEST(a_table_without_key_columns_has_an_empty_key) {
    const sl_column only = column("Setting", SL_TYPE_BOOL, 1, false);
    AUTO_ENCODED result = encode(change_to("T", &only, 1), "{}", "{'Setting':true}");
    expect_ok(result.status, &result.err);
    expect_bytes(sl_buffer_bytes(&result.key), "{}");
}

TEST(a_null_in_a_required_key_column_is_refused) {
    const sl_column id = column("Id", SL_TYPE_JSON, 1, true);
    AUTO_ENCODED result = encode(change_to("T", &id, 1), "{'Id':null}", "{}");
    expect_fatal(result.status, &result.err, "column Id");
}

/* A stamp for a table T, in JSON without schemas or in Avro. */
static sl_buffer stamp(sl_encoding encoding, sl_time now, sl_time low_watermark) {
    const sl_format_config config = {
        .format = sl_formats[SL_FORMAT_DEBEZIUM], .encoding = encoding, .rows = SL_ROWS_UNCHOSEN};
    static const sl_source_facts source = {.project = "p", .instance = "i", .database = "d"};
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = sl_schema_cache_new();
    SL_AUTO(sl_encoder_free)
    sl_encoder *encoder = sl_encoder_new((sl_encoder_setup){
        .format_config = &config, .source = &source, .schemas = schemas, .log.connector = "bank"});
    const sl_column id = column("Id", SL_TYPE_INT64, 1, true);
    AUTO_BUFFER bytes = {0};
    sl_buffer_add(&bytes, SL_LITERAL("an earlier record"));
    sl_output output = {0};
    sl_error err;
    expect_ok(sl_encoder_add_stamp(encoder, &(sl_table_info){"T", sl_columns_make(&id, 1)}, now,
                                   &bytes, &output, &err),
              &err);

    sl_bytes value = {bytes.data + output.value.offset, output.value.size};
    sl_buffer filled = {0};
    sl_buffer_add(&filled, (sl_bytes){value.data, output.watermark_at});
    config.format->set_low_watermark(&(sl_writer){&filled, .is_json = encoding == SL_ENCODING_JSON},
                                     sl_bytes_after(value, output.watermark_at), low_watermark);
    sl_buffer_text(&filled);
    return filled;
}

TEST(a_stamp_has_no_rows_and_a_low_watermark_that_is_rounded_down) {
    AUTO_BUFFER json = stamp(SL_ENCODING_JSON, 9000001, 6 * SL_MILLISECOND - 1);
    expect_part(&json, "{'before':null,'after':null,'source':{");
    expect_part(&json, "'ts_ms':9,'snapshot':'false','db':'d','sequence':null,'ts_us':9000,");
    expect_part(&json, "'record_sequence_prefix':null,'low_watermark':5,'read_at_timestamp':null,");
    expect_part(&json, "},'op':'m','ts_ms':9,'ts_us':null,'ts_ns':null,'transaction':null}");

    /* The union's branch and 5, nine nulls, op, ts_ms, and three nulls. */
    sl_bytes end = SL_LITERAL("\2\12\0\0\0\0\0\0\0\0\0\2m\2\22\0\0\0");
    AUTO_BUFFER avro = stamp(SL_ENCODING_AVRO, 9000001, 6 * SL_MILLISECOND - 1);
    assert_memory_equal(avro.data + avro.size - end.size, end.data, end.size);
}

TEST(a_plugin_may_refuse_a_stamp_where_a_change_would_stop_the_connector) {
    sl_context context = {.has_refused_stamp = true};
    sl_record record = {.table = SL_LITERAL("T"), .key = SL_LITERAL("{}"), .is_stamp = true};
    sl_error err;
    expect_ok(sl_host_table.refuse(&context, &record, sizeof record, "too large", &err), &err);
    record.is_stamp = false;
    expect_fatal(sl_host_table.refuse(&context, &record, sizeof record, "too large", &err), &err,
                 "too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_are_spelled_as_java_spells_them),
        SEEDED_TEST(floats_read_back_as_they_were),
        cmocka_unit_test(strings_are_escaped_as_jackson_escapes_them),
        cmocka_unit_test(names_come_in_the_order_of_a_hash_map),
        cmocka_unit_test(a_key_has_javas_order_and_spellings),
        cmocka_unit_test(a_snapshot_row_is_a_read_outside_any_transaction),
        cmocka_unit_test(a_sequence_is_split_as_debezium_splits_it),
        cmocka_unit_test(what_debezium_cannot_read_is_kept_as_text),
        cmocka_unit_test(only_names_that_avro_forbids_are_changed_and_only_for_avro),
        cmocka_unit_test(a_table_without_key_columns_has_an_empty_key),
        cmocka_unit_test(a_null_in_a_required_key_column_is_refused),
        cmocka_unit_test(a_stamp_has_no_rows_and_a_low_watermark_that_is_rounded_down),
        cmocka_unit_test(a_plugin_may_refuse_a_stamp_where_a_change_would_stop_the_connector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
