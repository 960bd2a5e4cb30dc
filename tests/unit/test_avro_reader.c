/* The reader, on files from the file sink, from avro-c, and put together byte by byte. */
#include <avro.h>

#include "base/os/file.h"
#include "base/varint.h"
#include "encode/avro_reader/file.h"
#include "fake_host.h"

#define SYNC "0123456789abcdef"
#define LOGICAL(base, name, more) "{\"type\":\"" base "\",\"logicalType\":\"" name "\"" more "}"
#define NUMERIC LOGICAL("bytes", "decimal", ",\"precision\":38,\"scale\":9")
#define ARRAY_OF(items) "{\"type\":\"array\",\"items\":" items "}"
#define LIST                                                                                       \
    "{\"type\":\"record\",\"name\":\"L\",\"fields\":[{\"name\":\"next\",\"type\":[\"null\",\"L\"]" \
    "}]}"

/* The file being put together, and what was last printed. */
static sl_buffer file;
static char *printed;

static int tear_down(void **state) {
    sl_buffer_free(&file);
    free(printed);
    printed = NULL;
    return fake_host_tear_down(state);
}

static void add_long(int64_t value) {
    char *start = sl_buffer_reserve(&file, SL_VARINT_MAX_BYTES);
    file.size += (size_t)(sl_varint_put(start, sl_zigzag(value)) - start);
}

static void add_sized(sl_bytes bytes) {
    add_long((int64_t)bytes.size);
    sl_buffer_add(&file, bytes);
}

static void start_file(const char *schema, const char *codec) {
    file.size = 0;
    sl_buffer_add(&file, SL_LITERAL("Obj\x01"));
    add_long(3);
    const char *const metadata[] = {"avro.schema", schema, "user", "skipped", "avro.codec", codec};
    for (size_t i = 0; i < SL_COUNT(metadata); i++)
        add_sized(sl_text(metadata[i]));
    add_long(0);
    sl_buffer_add(&file, SL_LITERAL(SYNC));
}

static void add_block(int64_t count, sl_bytes data) {
    add_long(count);
    add_sized(data);
    sl_buffer_add(&file, SL_LITERAL(SYNC));
}

static sl_status print_path(fake_host *host, const char *path) {
    size_t size;
    free(printed);
    FILE *out = open_memstream(&printed, &size);
    sl_status status = sl_print_record_file(path, out, &host->err);
    assert_int_equal(fclose(out), 0);
    return status;
}

/* Owns: the caller frees the path. */
static char *save_file(const fake_host *host) {
    char *path = sl_format("%s/made.avro", host->home);
    remove(path);
    write_file(host->home, "made.avro", sl_buffer_bytes(&file));
    return path;
}

static sl_status print_file(fake_host *host) {
    SL_AUTO_FREE char *path = save_file(host);
    return print_path(host, path);
}

static sl_status print_datum(fake_host *host, const char *schema, sl_bytes datum) {
    start_file(schema, "null");
    add_block(1, datum);
    return print_file(host);
}

static void expect_json(fake_host *host, const char *schema, sl_bytes datum, const char *json) {
    if (print_datum(host, schema, datum) != SL_OK)
        fail_msg("%s: %s", schema, host->err.message);
    SL_AUTO_FREE char *line = sl_format("%s\n", json);
    assert_string_equal(printed, line);
}

static void expect_json_of_long(fake_host *host, const char *schema, int64_t value,
                                const char *json) {
    char datum[SL_VARINT_MAX_BYTES];
    size_t size = (size_t)(sl_varint_put(datum, sl_zigzag(value)) - datum);
    expect_json(host, schema, (sl_bytes){datum, size}, json);
}

static void expect_refusal(fake_host *host, const char *schema, sl_bytes datum, const char *why) {
    fake_expect_error(host, print_datum(host, schema, datum), SL_FATAL, why);
    assert_string_equal(printed, "");
}

/* Loads a file of the sink's into `file`. */
static void write_with_sink(fake_host *host, const char *codec, int64_t count) {
    fake_set_choice(host, "codec", codec);
    fake_start(host);
    assert_int_equal(fake_write(host, codec, 0, count), SL_OK);
    fake_stop(host);
    SL_AUTO_FREE char *pattern = sl_format("%s/*", codec);
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    file.size = 0;
    assert_int_equal(sl_read_file(files.items[0], 1 << 24, &file, &host->err), SL_OK);
}

static const char *const codecs[] = {"null", "snappy", "deflate", "zstandard"};

static void primitives_are_exact(void **state) {
    fake_host *host = *state;
    expect_json(host, "\"null\"", SL_LITERAL(""), "null");
    expect_json(host, "{\"type\":\"boolean\"}", SL_LITERAL("\x01"), "true");
    expect_json_of_long(host, "\"long\"", INT64_MIN, "-9223372036854775808");
    expect_json_of_long(host, "\"long\"", 9007199254740993, "9007199254740993");
    expect_json(host, "\"float\"", SL_LITERAL("\xCD\xCC\xCC\x3D"), "0.1");
    expect_json(host, "\"double\"", SL_LITERAL("\0\0\0\0\0\0\xF0\xFF"), "\"-Infinity\"");
    expect_json(host, "\"string\"", SL_LITERAL("\x08x\0\"\n"), "\"x\\u0000\\\"\\n\"");
    expect_json(host, "\"bytes\"", SL_LITERAL("\x00"), "\"\"");
    expect_json(host, "\"bytes\"", SL_LITERAL("\x08\xFB\xFF\x00z"), "\"+/8Aeg==\"");
    expect_json(host, "{\"type\":\"fixed\",\"name\":\"F\",\"size\":2}", SL_LITERAL("hi"),
                "\"aGk=\"");
}

static void times_are_text_within_the_years_that_have_one(void **state) {
    fake_host *host = *state;
    const char *micros = LOGICAL("long", "timestamp-micros", "");
    const char *date = LOGICAL("int", "date", "");
    expect_json_of_long(host, micros, 0, "\"1970-01-01T00:00:00.000000Z\"");
    expect_json_of_long(host, micros, -1, "\"1969-12-31T23:59:59.999999Z\"");
    expect_json_of_long(host, micros, 253402300799999999, "\"9999-12-31T23:59:59.999999Z\"");
    expect_json_of_long(host, micros, 253402300800000000, "253402300800000000");
    expect_json_of_long(host, micros, INT64_MIN, "-9223372036854775808");
    expect_json_of_long(host, LOGICAL("long", "timestamp-millis", ""), 1500,
                        "\"1970-01-01T00:00:01.500Z\"");
    expect_json_of_long(host, date, -719528, "\"0000-01-01\"");
    expect_json_of_long(host, date, -719529, "-719529");
    expect_json_of_long(host, date, 2932896, "\"9999-12-31\"");
    expect_json_of_long(host, LOGICAL("long", "date", ""), 5, "5");
}

static void decimals_are_plain_strings(void **state) {
    fake_host *host = *state;
    expect_json(host, NUMERIC, SL_LITERAL("\x02\x00"), "\"0\"");
    expect_json(host, NUMERIC, SL_LITERAL("\x02\xFF"), "\"-0.000000001\"");
    expect_json(host, NUMERIC, SL_LITERAL("\x08\x59\x68\x2F\x00"), "\"1.5\"");
    expect_json(host, NUMERIC, SL_LITERAL("\x0A\xFD\xAB\xF4\x1C\x00"), "\"-10\"");
    expect_json(host, NUMERIC,
                SL_LITERAL("\x20\x4B\x3B\x4C\xA8\x5A\x86\xC4\x7A\x09\x8A\x22\x3F\xFF\xFF\xFF\xFF"),
                "\"99999999999999999999999999999.999999999\"");
    expect_json(host, LOGICAL("fixed", "decimal", ",\"name\":\"D\",\"size\":2,\"precision\":4"),
                SL_LITERAL("\xFF\x00"), "\"-256\"");
}

static void compound_values_have_no_union_wrapping(void **state) {
    fake_host *host = *state;
    expect_json(host, LIST, SL_LITERAL("\x02\x00"), "{\"next\":{\"next\":null}}");
    expect_json(host, ARRAY_OF("\"int\""), SL_LITERAL("\x00"), "[]");
    /* Two runs of items, the first with its size in bytes. */
    expect_json(host, ARRAY_OF("\"int\""), SL_LITERAL("\x03\x04\x02\x04\x02\x06\x00"), "[1,2,3]");
    expect_json(host, "{\"type\":\"map\",\"values\":[\"null\",\"int\"]}",
                SL_LITERAL("\x04\x02y\x00\x02x\x02\x0E\x00"), "{\"y\":null,\"x\":7}");
}

static void names_resolve_within_their_namespace(void **state) {
    expect_json(
        *state,
        "{\"type\":\"record\",\"name\":\"R\",\"namespace\":\"one\",\"fields\":["
        "{\"name\":\"z\",\"type\":{\"type\":\"enum\",\"name\":\"E\",\"symbols\":[\"A\"]}},"
        "{\"name\":\"y\",\"type\":{\"type\":\"enum\",\"name\":\"two.E\",\"symbols\":[\"B\"]}},"
        "{\"name\":\"x\",\"type\":\"E\"},{\"name\":\"w\",\"type\":\"two.E\"}]}",
        SL_LITERAL("\0\0\0\0"), "{\"z\":\"A\",\"y\":\"B\",\"x\":\"A\",\"w\":\"B\"}");
}

static void every_codec_of_the_sink_reads_back(void **state) {
    fake_host *host = *state;
    host->pad_bytes = 600000; /* More than the first guess at a block's size. */
    SL_AUTO_FREE char *pad = memset(sl_alloc(host->pad_bytes + 1), 'x', host->pad_bytes);
    SL_AUTO_FREE char *lines =
        sl_format("{\"n\":0,\"pad\":\"%s\"}\n{\"n\":1,\"pad\":\"%s\"}\n", pad, pad);
    for (size_t i = 0; i < SL_COUNT(codecs); i++) {
        write_with_sink(host, codecs[i], 2);
        assert_int_equal(print_file(host), SL_OK);
        assert_true(strcmp(printed, lines) == 0);
    }
}

static void files_from_avro_c_are_read_from_standard_input(void **state) {
    fake_host *host = *state;
    avro_value_t value;
    assert_int_equal(avro_generic_long_new(&value, -42), 0);
    for (size_t i = 0; i < 3; i++) {
        SL_AUTO_FREE char *path = sl_format("%s/%s.avro", host->home, codecs[i]);
        avro_file_writer_t writer;
        assert_int_equal(
            avro_file_writer_create_with_codec(path, avro_schema_long(), &writer, codecs[i], 0), 0);
        assert_int_equal(avro_file_writer_append_value(writer, &value), 0);
        assert_int_equal(avro_file_writer_close(writer), 0);
        assert_non_null(freopen(path, "rb", stdin));
        assert_int_equal(print_path(host, "-"), SL_OK);
        assert_string_equal(printed, "-42\n");
    }
    avro_value_decref(&value);
}

static void damage_is_reported_with_its_offset_after_the_good_records(void **state) {
    fake_host *host = *state;
    start_file("\"int\"", "null");
    add_block(2, SL_LITERAL("\x02\x04"));
    size_t good_size = file.size;
    SL_AUTO_FREE char *place = sl_format("made.avro: block at offset %zu: ", good_size);
    add_block(1, SL_LITERAL("\x06"));
    file.data[file.size - 1] ^= 1;
    fake_expect_error(host, print_file(host), SL_FATAL, "sync marker");
    while (--file.size > good_size) {
        fake_expect_error(host, print_file(host), SL_FATAL, "cut off");
        assert_non_null(strstr(host->err.message, place));
        assert_string_equal(printed, "1\n2\n");
    }
    assert_int_equal(print_file(host), SL_OK);
}

static void bad_headers_are_refused(void **state) {
    fake_host *host = *state;
    fake_expect_error(host, print_path(host, host->path), SL_FATAL, "No such file");
    fake_expect_error(host, print_path(host, host->home), SL_FATAL, "Is a directory");
    fake_expect_error(host, print_path(host, "/dev/null"), SL_FATAL, "not an Avro container");
    sl_buffer_add(&file, SL_LITERAL("{\"n\":0}\n"));
    fake_expect_error(host, print_file(host), SL_FATAL, "not an Avro container");
    start_file("\"int\"", "xz\x1B");
    fake_expect_error(host, print_file(host), SL_FATAL, "codec \"xz\\x1");
    expect_refusal(host, "", SL_LITERAL(""), "no schema");
    expect_refusal(host, "{", SL_LITERAL(""), "invalid schema: not JSON");
    expect_refusal(host, ARRAY_OF("\"Gone\""), SL_LITERAL(""), "unknown type: Gone");
    expect_refusal(host, "[" LIST "," LIST "]", SL_LITERAL(""), "defined twice: L");
    expect_refusal(host, "{\"type\":\"record\",\"name\":\"R\"}", SL_LITERAL(""), "\"fields\"");
}

static void impossible_values_are_refused(void **state) {
    fake_host *host = *state;
    sl_bytes huge = SL_LITERAL("\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F");
    expect_refusal(host, "\"string\"", huge, "does not fit in the block");
    expect_refusal(host, "\"bytes\"", SL_LITERAL("\x01"), "-1 bytes");
    expect_refusal(host, "\"int\"", huge, "does not fit in an int");
    expect_refusal(host, "\"long\"", SL_LITERAL("\x80"), "cut off");
    expect_refusal(host, "\"boolean\"", SL_LITERAL("\x02"), "neither 0 nor 1");
    expect_refusal(host, ARRAY_OF("\"null\""), huge, "impossible");
    expect_refusal(host, LIST, SL_LITERAL("\x04"), "union branch 2");
    fake_expect_error(host, print_datum(host, "\"int\"", SL_LITERAL("\0\0")), SL_FATAL, "are left");
}

static void absurd_sizes_and_nesting_are_refused(void **state) {
    fake_host *host = *state;
    start_file("\"null\"", "null");
    add_block(INT64_MAX, SL_LITERAL(""));
    fake_expect_error(host, print_file(host), SL_FATAL, "impossible");
    start_file("\"int\"", "null");
    add_long(1);
    add_long(INT64_C(1) << 40);
    fake_expect_error(host, print_file(host), SL_FATAL, "limit of 512 MiB");
    start_file("\"int\"", "snappy");
    add_block(1, SL_LITERAL("\xFF\xFF\xFF\xFF\x0F...."));
    fake_expect_error(host, print_file(host), SL_FATAL, "limit of 512 MiB");

    char nested[1001] = {0};
    expect_refusal(host, LIST, (sl_bytes){memset(nested, 2, 1000), 1000}, "values are nested");
    memset(nested, '[', 500);
    memset(nested + 500, ']', 500);
    expect_refusal(host, nested, SL_LITERAL(""), "types are nested");
}

static void a_flipped_bit_never_crashes_and_never_passes_a_checksum(void **state) {
    fake_host *host = *state;
    for (size_t i = 0; i < SL_COUNT(codecs); i++) {
        bool has_checksum = strcmp(codecs[i], "snappy") == 0 || strcmp(codecs[i], "zstandard") == 0;
        write_with_sink(host, codecs[i], 5);
        assert_int_equal(print_file(host), SL_OK);
        SL_AUTO_FREE char *intact = sl_strdup(printed);
        const char *marker = memmem(file.data, file.size, file.data + file.size - 16, 16);
        for (char *at = file.data; at < file.data + file.size; at++) {
            char original = *at;
            *at = (char)(original ^ (1 << (at - file.data) % 8));
            if (print_file(host) == SL_OK && has_checksum && at >= marker)
                assert_string_equal(printed, intact);
            *at = original;
        }
    }
}

static void a_write_error_is_an_error(void **state) {
    fake_host *host = *state;
    const int64_t counts[] = {1, 100000}; /* Within the stream's buffer, and beyond it. */
    for (size_t i = 0; i < SL_COUNT(counts); i++) {
        start_file("\"null\"", "null");
        add_block(counts[i], SL_LITERAL(""));
        SL_AUTO_FREE char *path = save_file(host);
        FILE *full = fopen("/dev/full", "w");
        assert_non_null(full);
        fake_expect_error(host, sl_print_record_file(path, full, &host->err), SL_RETRY,
                          "write the output: No space left");
        fclose(full);
    }
}

#define READER_TEST(test) cmocka_unit_test_setup_teardown(test, fake_host_set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        READER_TEST(primitives_are_exact),
        READER_TEST(times_are_text_within_the_years_that_have_one),
        READER_TEST(decimals_are_plain_strings),
        READER_TEST(compound_values_have_no_union_wrapping),
        READER_TEST(names_resolve_within_their_namespace),
        READER_TEST(every_codec_of_the_sink_reads_back),
        READER_TEST(files_from_avro_c_are_read_from_standard_input),
        READER_TEST(damage_is_reported_with_its_offset_after_the_good_records),
        READER_TEST(bad_headers_are_refused),
        READER_TEST(impossible_values_are_refused),
        READER_TEST(absurd_sizes_and_nesting_are_refused),
        READER_TEST(a_flipped_bit_never_crashes_and_never_passes_a_checksum),
        READER_TEST(a_write_error_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
