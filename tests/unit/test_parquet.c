/* core/parquet on its own. tests/e2e/test_parquet_writer.py has other readers judge its files. */
#include "base/varint.h"
#include "parquet/avro_schema.h"
#include "parquet/format.h"
#include "parquet/from_avro.h"
#include "parquet/hybrid.h"
#include "parquet/thrift.h"
#include "parquet/to_avro.h"
#include "support.h"

#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"
#define FIELD(name, type) "{'name':'" name "','type':" type "}"
#define WITH(type) RECORD("R", FIELD("f", type))
#define OPTIONAL(type) "['null'," type "]"
#define ARRAY(items) "{'type':'array','items':" items "}"
#define MAP(values) "{'type':'map','values':" values "}"
#define DECIMAL(digits) "{'type':'bytes','logicalType':'decimal','scale':9,'precision':" #digits "}"
#define NESTED                                                                                     \
    RECORD("R", FIELD("n", "'long'") "," FIELD("m", MAP("'boolean'")) "," FIELD(                   \
                    "a", OPTIONAL(ARRAY(OPTIONAL(                                                  \
                             RECORD("S", FIELD("s", "'string'") "," FIELD("d", DECIMAL(38))))))))

static sl_buffer file, datums, read_back;
static sl_parquet_limits limits;
static sl_error err;
static size_t writes_left, reads_left;

static int set_up(__attribute__((unused)) void **state) {
    limits = sl_parquet_default_limits;
    writes_left = reads_left = SIZE_MAX;
    return 0;
}

static int tear_down(void **state) {
    sl_buffer_free(&file);
    sl_buffer_free(&datums);
    sl_buffer_free(&read_back);
    return report_failed_seed(state);
}

static sl_status write_bytes(void *buffer, sl_bytes bytes, sl_error *problem) {
    if (writes_left-- == 0)
        return sl_fail(problem, SL_RETRY, "no room");
    sl_buffer_add(buffer, bytes);
    return SL_OK;
}

static sl_status read_range(void *state, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *problem) {
    const sl_buffer *from = state;
    if (reads_left-- == 0)
        return sl_fail(problem, SL_RETRY, "no answer");
    require(offset <= from->size && size <= from->size - offset, "a read is outside the file");
    sl_buffer_add(out, (sl_bytes){from->data + offset, size});
    return SL_OK;
}

static sl_status keep_datums(void *buffer, sl_bytes schema, sl_bytes run, sl_error *problem) {
    require(schema.size > 0 && run.size > 0, "an empty visit");
    return write_bytes(buffer, run, problem);
}

static sl_status convert(const char *schema, sl_bytes input, sl_parquet_codec codec) {
    SL_AUTO_FREE char *json = with_double_quotes(schema);
    SL_AUTO_FREE char *copy = exact_copy(input);
    SL_AUTO(sl_parquet_converter_free) sl_parquet_converter *converter = NULL;
    file.size = 0;
    SL_TRY(sl_parquet_converter_new_with_limits(
        sl_text(json), codec, limits, (sl_parquet_output){write_bytes, &file}, &converter, &err));
    SL_TRY(sl_parquet_converter_add(converter, (sl_bytes){copy, input.size}, &err));
    return sl_parquet_converter_finish(converter, &err);
}

static sl_status read_file(void) {
    read_back.size = 0;
    return sl_parquet_to_avro((sl_parquet_input){file.size, read_range, &file}, keep_datums,
                              &read_back, &err);
}

static bool was_read_back(sl_bytes expected) {
    return sl_bytes_equal(sl_buffer_bytes(&read_back), expected);
}

static void expect_round_trip(const char *schema, sl_bytes input, sl_bytes expected) {
    expect_ok(convert(schema, input, SL_PARQUET_SNAPPY), &err);
    expect_ok(read_file(), &err);
    assert_true(was_read_back(expected));
}

static void expect_refusal(const char *schema, sl_bytes input, const char *part_of_message) {
    expect_fatal(convert(schema, input, SL_PARQUET_SNAPPY), &err, part_of_message);
}

static void add_long(int64_t value) {
    sl_varint_add(&datums, sl_zigzag(value));
}

/* Several row groups of NESTED, with several pages in a chunk, and dictionaries. */
static void convert_nested_rows(sl_parquet_codec codec) {
    limits.row_group_bytes = 600;
    limits.page_bytes = 100;
    datums.size = 0;
    for (int i = 0; i < 24; i++) {
        add_long(i * 1000);
        sl_buffer_add(&datums, i % 2 == 0 ? SL_LITERAL("\0") : SL_LITERAL("\2\2k\1\0"));
        sl_buffer_add(&datums, i % 5 == 0   ? SL_LITERAL("\0")
                               : i % 5 == 1 ? SL_LITERAL("\2\0")
                                            : SL_LITERAL("\2\6\2\4hi\2\xFF\0\2\0\4\0\x80\0"));
    }
    expect_ok(convert(NESTED, sl_buffer_bytes(&datums), codec), &err);
}

/* Levels and indexes ---------------------------------------------------------------------------*/

TEST(the_hybrid_code_packs_as_the_specification_shows) {
    sl_hybrid_encode(&file, (uint16_t[]){0, 1, 2, 3, 4, 5, 6, 7}, 8, 3);
    expect_bytes(sl_buffer_bytes(&file), "\x03\x88\xC6\xFA");
}

static void encode_random_numbers(void) {
    uint16_t numbers[300], decoded[300];
    unsigned width = (unsigned)random_between(1, SL_HYBRID_MAX_WIDTH);
    size_t count = random_below(SL_COUNT(numbers)), run = 1 + random_below(40);
    for (size_t i = 0; i < count; i++)
        numbers[i] = i == 0 || one_in(run) ? (uint16_t)random_below(1u << width) : numbers[i - 1];
    file.size = 0;
    sl_hybrid_encode(&file, numbers, count, width);
    assert_true(sl_hybrid_decode(sl_buffer_bytes(&file), decoded, count, width));
    assert_true(memcmp(numbers, decoded, count * sizeof *numbers) == 0);
    if (count > 0)
        assert_false(sl_hybrid_decode((sl_bytes){file.data, file.size - 1}, decoded, count, width));
}

TEST(the_hybrid_code_gives_numbers_of_every_width_back) {
    for_each_seed(2000, encode_random_numbers);
}

/* Schemas --------------------------------------------------------------------------------------*/

TEST(shapes_with_no_parquet_form_are_refused_by_name) {
    static const char *const cases[][2] = {
        {"{", "invalid Avro schema: not JSON"},
        {"'long'", "not a record with fields"},
        {RECORD("R", ""), "not a record with fields"},
        {WITH(RECORD("S", "")), "field f is an empty record"},
        {WITH("'null'"), "field f has a type"},
        {WITH("['long','null']"), "field f is a union"},
        {WITH(ARRAY("['null','long','string']")), "field f.list.element is a union"},
        {WITH("{'type':'enum','name':'E','symbols':['A']}"), "field f has a type"},
        {WITH("{'type':'fixed','name':'F','size':4}"), "field f has a type"},
        {WITH("{'type':'long','logicalType':'timestamp-millis'}"), "field f has a type"},
        {WITH(DECIMAL(39)), "field f has a type"},
        {WITH(DECIMAL(8)), "field f has a type"},
        {WITH(RECORD("S", FIELD("a\\n", "'long'"))), "field f holds a name"},
        {WITH(RECORD("S", FIELD("a", "'int'") "," FIELD("a", "'int'"))), "two fields of one name"},
        {WITH(OPTIONAL("'R'")), "nested more than 96 deep"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        expect_refusal(cases[i][0], SL_LITERAL(""), cases[i][1]);
}

TEST(a_short_schema_that_doubles_at_each_level_is_refused) {
    sl_buffer_printf(&datums, "{'type':'record','name':'R','fields':[" FIELD(
                                  "f", RECORD("T0", FIELD("a", "'long'"))));
    for (int i = 1; i < 40; i++)
        sl_buffer_printf(
            &datums, "," FIELD("f%d", RECORD("T%d", FIELD("a", "'T%d'") "," FIELD("b", "'T%d'"))),
            i, i, i - 1, i - 1);
    sl_buffer_add(&datums, SL_LITERAL("]}"));
    expect_refusal(sl_buffer_text(&datums), SL_LITERAL(""), "limit of 65536 fields");
}

static int32_t id_of_last_column(const char *avro_schema) {
    SL_AUTO_FREE char *json = with_double_quotes(avro_schema);
    SL_AUTO(sl_parquet_schema_free) sl_parquet_schema schema = {0};
    expect_ok(sl_parquet_schema_from_avro(sl_text(json), &schema, &err), &err);
    return schema.columns.items[schema.columns.count - 1]->id;
}

TEST(a_field_id_follows_the_path_and_the_type_and_not_the_position) {
    int32_t id = id_of_last_column(WITH("'string'"));
    assert_int_equal(
        id_of_last_column(RECORD("Q", FIELD("e", "'long'") "," FIELD("f", "'string'"))), id);
    assert_int_not_equal(id_of_last_column(WITH("'bytes'")), id);
    assert_int_not_equal(id_of_last_column(WITH(RECORD("S", FIELD("f", "'string'")))), id);
}

TEST(the_later_of_two_fields_with_one_hash_takes_the_next_id) {
    int32_t id = id_of_last_column(RECORD("R", FIELD("c12375", "'long'")));
    assert_int_equal(id_of_last_column(RECORD("R", FIELD("c24173", "'long'"))), id);
    assert_int_equal(
        id_of_last_column(RECORD("R", FIELD("c12375", "'long'") "," FIELD("c24173", "'long'"))),
        id + 1);
}

/* Datums ---------------------------------------------------------------------------------------*/

TEST(items_in_several_blocks_come_back_in_one) {
    expect_round_trip(WITH(MAP("'long'")), SL_LITERAL("\2\2a\2\1\6\2b\4\0"),
                      SL_LITERAL("\4\2a\2\2b\4\0"));
}

TEST(a_file_may_have_no_rows) {
    expect_round_trip(NESTED, SL_LITERAL(""), SL_LITERAL(""));
}

TEST(bad_datums_are_refused_by_their_number) {
    expect_refusal(WITH("'boolean'"), SL_LITERAL("\1\0\2"), "record 3: a boolean");
    expect_refusal(WITH("'long'"), SL_LITERAL("\x80"), "cut off");
    expect_refusal(WITH("'int'"), SL_LITERAL("\x80\x80\x80\x80\x10"), "does not fit in an int");
    expect_refusal(WITH("'double'"), SL_LITERAL("1234567"), "8 bytes does not fit");
    expect_refusal(WITH("'string'"), SL_LITERAL("\4a"), "2 bytes does not fit");
    expect_refusal(WITH("'bytes'"), SL_LITERAL("\1a"), "-1 bytes does not fit");
    expect_refusal(WITH(OPTIONAL("'long'")), SL_LITERAL("\4\0"), "union branch 2");
    expect_refusal(WITH(ARRAY("'long'")), SL_LITERAL("\x08\0\0"), "count of 4 is impossible");
    expect_refusal(WITH(ARRAY("'long'")), SL_LITERAL("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1\0"),
                   "is impossible");
    expect_refusal(WITH(DECIMAL(38)), SL_LITERAL("\0"), "a decimal has 0 bytes");
    expect_refusal(WITH(DECIMAL(38)), SL_LITERAL("\42seventeen letters"), "a decimal has 17 bytes");
}

TEST(a_row_past_the_limit_is_refused_before_it_is_all_in_memory) {
    limits.row_bytes = 10;
    expect_round_trip(WITH("'string'"), SL_LITERAL("\12fives\12fives"),
                      SL_LITERAL("\12fives\12fives"));
    expect_refusal(WITH("'string'"), SL_LITERAL("\12fives\14sixish"),
                   "record 2: it takes more than 10 bytes");
    /* The bad boolean is never reached. */
    expect_refusal(WITH(ARRAY("'boolean'")), SL_LITERAL("\12\1\1\1\1\7\0"), "32-bit sizes");
}

TEST(a_page_ends_with_the_row_that_fills_it) {
    /* An item counts for two bytes, so a page is full within its second row. */
    limits.page_bytes = 8;
    for (int i = 0; i < 5; i++)
        sl_buffer_add(&datums, SL_LITERAL("\6\1\0\1\0"));
    expect_ok(convert(WITH(ARRAY("'boolean'")), sl_buffer_bytes(&datums), SL_PARQUET_UNCOMPRESSED),
              &err);
    sl_bytes pages = sl_bytes_after(sl_buffer_bytes(&file), MAGIC.size);
    static const int64_t entry_counts[] = {6, 6, 3};
    for (size_t i = 0; i < SL_COUNT(entry_counts); i++) {
        sl_thrift_struct header, details;
        assert_true(sl_thrift_take(&pages, &header));
        assert_true(sl_thrift_take(&header.fields[PAGE_DATA_DETAILS].bytes, &details));
        assert_int_equal(details.fields[DETAILS_COUNT].number, entry_counts[i]);
        pages = sl_bytes_after(pages, (size_t)header.fields[PAGE_STORED_SIZE].number);
    }
}

TEST(a_dictionary_holds_every_index_or_is_given_up) {
    for (int64_t distinct = 65536; distinct <= 65537; distinct++) {
        datums.size = 0;
        for (int64_t i = 0; i < 2 * distinct; i++)
            add_long(i / 2);
        expect_round_trip(WITH("'long'"), sl_buffer_bytes(&datums), sl_buffer_bytes(&datums));
    }
}

/* Failures -------------------------------------------------------------------------------------*/

TEST(a_failure_of_the_output_the_input_or_the_visitor_keeps_its_status) {
    writes_left = 0;
    assert_int_equal(convert(WITH("'long'"), SL_LITERAL("\2"), SL_PARQUET_ZSTD), SL_RETRY);
    assert_string_equal(err.message, "no room");
    convert_nested_rows(SL_PARQUET_ZSTD);
    for (size_t i = 0; i < 4; i++) {
        reads_left = i;
        assert_int_equal(read_file(), SL_RETRY);
    }
    writes_left = 1;
    assert_int_equal(read_file(), SL_RETRY);
    assert_string_equal(err.message, "no room");
}

TEST(a_small_file_that_expands_past_the_limit_is_refused) {
    enum { LIMIT_BYTES = 1 << 20, ROW_BYTES = 9 };
    for (size_t i = 0; i <= LIMIT_BYTES / ROW_BYTES; i++)
        add_long(7);
    expect_round_trip(WITH("'long'"), sl_buffer_bytes(&datums), sl_buffer_bytes(&datums));
    assert_true(file.size < 1000);
    sl_parquet_input input = {file.size, read_range, &file};
    expect_fatal(sl_parquet_to_avro_with_limit(input, LIMIT_BYTES, keep_datums, &read_back, &err),
                 &err, "row group 1: column f: a page is damaged, or holds more");
}

TEST(a_file_that_is_cut_anywhere_is_refused) {
    convert_nested_rows(SL_PARQUET_SNAPPY);
    while (file.size-- > 0)
        expect_fatal(read_file(), &err, "cut off");
}

TEST(no_changed_bit_changes_what_is_read) {
    convert_nested_rows(SL_PARQUET_UNCOMPRESSED);
    for (size_t i = 0; i < file.size; i++) {
        for (int bit = 1; bit < 256; bit <<= 1) {
            file.data[i] = (char)(file.data[i] ^ bit);
            bool is_read = read_file() == SL_OK;
            require(!is_read || was_read_back(sl_buffer_bytes(&datums)), "bit %#x of byte %zu", bit,
                    i);
            file.data[i] = (char)(file.data[i] ^ bit);
        }
    }
}

#define PARQUET_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        PARQUET_TEST(the_hybrid_code_packs_as_the_specification_shows),
        PARQUET_TEST(the_hybrid_code_gives_numbers_of_every_width_back),
        PARQUET_TEST(shapes_with_no_parquet_form_are_refused_by_name),
        PARQUET_TEST(a_short_schema_that_doubles_at_each_level_is_refused),
        PARQUET_TEST(a_field_id_follows_the_path_and_the_type_and_not_the_position),
        PARQUET_TEST(the_later_of_two_fields_with_one_hash_takes_the_next_id),
        PARQUET_TEST(items_in_several_blocks_come_back_in_one),
        PARQUET_TEST(a_file_may_have_no_rows),
        PARQUET_TEST(bad_datums_are_refused_by_their_number),
        PARQUET_TEST(a_row_past_the_limit_is_refused_before_it_is_all_in_memory),
        PARQUET_TEST(a_page_ends_with_the_row_that_fills_it),
        PARQUET_TEST(a_dictionary_holds_every_index_or_is_given_up),
        PARQUET_TEST(a_failure_of_the_output_the_input_or_the_visitor_keeps_its_status),
        PARQUET_TEST(a_small_file_that_expands_past_the_limit_is_refused),
        PARQUET_TEST(a_file_that_is_cut_anywhere_is_refused),
        PARQUET_TEST(no_changed_bit_changes_what_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
