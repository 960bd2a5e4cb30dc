/* Typed rows against avro-c: random values are given to it as they are, and to our encoder in
 * Spanner's spelling, and the two datums must be the same bytes. */
#include <avro.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <nettle/base64.h>
#include <time.h>

#include "base/text/decimal.h"
#include "base/text/identifier.h"
#include "encode/encoder.h"
#include "encode/formats/registry.h"
#include "encode/names.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer
#define AVRO(call) require((call) == 0, "%s", avro_strerror())

enum { MAX_COLUMNS = 12 };

static sl_error err;

/* The path of the value being made, and the map of nanos that its row must have. */
static sl_buffer path;
static avro_value_t nanos_map;

static int add_nanos(int64_t nanos) {
    avro_value_t entry;
    return avro_value_add(&nanos_map, sl_buffer_text(&path), &entry, NULL, NULL) ||
           avro_value_set_long(&entry, nanos);
}

static int64_t random_long(void) {
    static const int64_t edges[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    return one_in(2) ? RANDOM_ITEM(edges) : (int64_t)(random_word() >> random_below(64));
}

static void make_string(sl_buffer *spelled, avro_value_t *value) {
    AUTO_BUFFER text = {0};
    add_random_text(&text, 40);
    AVRO(avro_value_set_string(value, sl_buffer_text(&text)));
    json_auto_t *string = json_string(text.data);
    SL_AUTO_FREE char *json =
        json_dumps(string, JSON_ENCODE_ANY | (one_in(2) ? JSON_ENSURE_ASCII : 0));
    sl_buffer_add(spelled, sl_text(json));
}

static void make_bytes(sl_buffer *spelled, avro_value_t *value) {
    uint8_t bytes[30];
    char text[BASE64_ENCODE_RAW_LENGTH(sizeof bytes)];
    size_t size = random_below(sizeof bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_word();
    AVRO(avro_value_set_bytes(value, bytes, size));
    base64_encode_raw(text, size, bytes);
    sl_buffer_printf(spelled, "\"%.*s\"", (int)BASE64_ENCODE_RAW_LENGTH(size), text);
}

static void make_float(sl_buffer *spelled, avro_value_t *value, bool is_single) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } any = {random_word()};
    static const double edges[] = {0.0, -0.0, INFINITY, -INFINITY, NAN};
    double number = one_in(4) ? RANDOM_ITEM(edges) : is_single ? (double)any.narrow : any.wide;
    number = isnan(number) ? (double)NAN : number;
    AVRO(is_single ? avro_value_set_float(value, (float)number)
                   : avro_value_set_double(value, number));
    if (isfinite(number))
        sl_buffer_printf(spelled, "%.17g", number);
    else
        sl_buffer_printf(spelled, "\"%s\"",
                         isnan(number) ? "NaN"
                         : number > 0  ? "Infinity"
                                       : "-Infinity");
}

static void make_numeric(sl_buffer *spelled, avro_value_t *value) {
    char digits[39] = {0};
    size_t count = 1 + random_below(38);
    __int128 unscaled = 0;
    for (size_t i = 0; i < count; i++) {
        digits[i] = (char)('0' + (one_in(3) ? 9 : random_below(10)));
        unscaled = unscaled * 10 + (digits[i] - '0');
    }
    bool is_negative = one_in(2);
    sl_buffer_printf(spelled, "\"%s", is_negative ? "-" : "");
    if (count > 9 && one_in(2))
        sl_buffer_printf(spelled, "%.*s.%s\"", (int)count - 9, digits, digits + count - 9);
    else
        sl_buffer_printf(spelled, "%se-9\"", digits);

    uint8_t bytes[16];
    unsigned __int128 bits = (unsigned __int128)(is_negative ? -unscaled : unscaled);
    for (size_t i = 0; i < 16; i++)
        bytes[i] = (uint8_t)(bits >> 8 * (15 - i));
    size_t skipped = 0;
    while (skipped < 15 && bytes[skipped] == (bytes[skipped + 1] & 0x80 ? 0xFF : 0))
        skipped++;
    AVRO(avro_value_set_bytes(value, bytes + skipped, 16 - skipped));
}

static void make_time(sl_buffer *spelled, avro_value_t *value, bool is_date) {
    static const int64_t ends[] = {-62135596800, 253402300799, -1, 0};
    time_t seconds = one_in(3) ? RANDOM_ITEM(ends) : random_between(ends[0], ends[1]);
    int64_t nanos = random_between(0, 999999999);
    struct tm parts;
    gmtime_r(&seconds, &parts);
    sl_buffer_printf(spelled, "\"%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday);
    if (!is_date)
        sl_buffer_printf(spelled, "T%02d:%02d:%02d.%09" PRId64 "Z", parts.tm_hour, parts.tm_min,
                         parts.tm_sec, nanos);
    sl_buffer_add_char(spelled, '"');
    if (!is_date && nanos % 1000 != 0)
        AVRO(add_nanos(nanos % 1000));
    AVRO(is_date ? avro_value_set_int(value, (int32_t)floor((double)seconds / 86400))
                 : avro_value_set_long(value, seconds * 1000000 + nanos / 1000));
}

static void make_optional(sl_buffer *spelled, avro_value_t *choice, sl_column_type type);

static void make_array(sl_buffer *spelled, avro_value_t *value, sl_column_type type) {
    type.is_array = false;
    sl_buffer_add_char(spelled, '[');
    for (size_t i = 0, count = random_below(4), start = path.size; i < count; i++) {
        path.size = start;
        sl_buffer_printf(&path, "[%zu]", i);
        avro_value_t element;
        AVRO(avro_value_append(value, &element, NULL));
        sl_buffer_add(spelled, sl_text(i == 0 ? "" : one_in(2) ? "," : ", "));
        make_optional(spelled, &element, type);
    }
    sl_buffer_add_char(spelled, ']');
}

static void make_struct(sl_buffer *spelled, avro_value_t *value, sl_columns fields) {
    for (size_t i = 0, start = path.size; i < fields.count; i++) {
        avro_value_t field;
        const char *name;
        AVRO(avro_value_get_by_index(value, i, &field, &name));
        path.size = start;
        sl_buffer_printf(&path, ".%s", name);
        sl_buffer_add_char(spelled, i == 0 ? '[' : ',');
        make_optional(spelled, &field, fields.items[i].type);
    }
    sl_buffer_add_char(spelled, ']');
}

static void make_optional(sl_buffer *spelled, avro_value_t *choice, sl_column_type type) {
    avro_value_t value;
    bool is_null = one_in(5), flag = one_in(2);
    int64_t number = random_long();
    AVRO(avro_value_set_branch(choice, !is_null, &value));
    if (is_null) {
        sl_buffer_add(spelled, SL_LITERAL("null"));
    } else if (type.is_array) {
        make_array(spelled, &value, type);
    } else if (type.code == SL_TYPE_STRUCT) {
        make_struct(spelled, &value, type.fields);
    } else if (type.code == SL_TYPE_BOOL) {
        AVRO(avro_value_set_boolean(&value, flag));
        sl_json_add_bool(spelled, flag);
    } else if (type.code == SL_TYPE_INT64 || type.code == SL_TYPE_ENUM) {
        AVRO(avro_value_set_long(&value, number));
        sl_buffer_printf(spelled, "\"%" PRId64 "\"", number);
    } else if (type.code == SL_TYPE_FLOAT32 || type.code == SL_TYPE_FLOAT64) {
        make_float(spelled, &value, type.code == SL_TYPE_FLOAT32);
    } else if (type.code == SL_TYPE_NUMERIC) {
        make_numeric(spelled, &value);
    } else if (type.code == SL_TYPE_BYTES || type.code == SL_TYPE_PROTO) {
        make_bytes(spelled, &value);
    } else if (type.code == SL_TYPE_DATE || type.code == SL_TYPE_TIMESTAMP) {
        make_time(spelled, &value, type.code == SL_TYPE_DATE);
    } else {
        make_string(spelled, &value);
    }
}

static sl_columns random_columns(sl_column *items, sl_columns struct_fields) {
    static const char *const names[MAX_COLUMNS] = {"a",  "B",     "_",   "c9",   "9c",  "é",
                                                   "d$", "d_x24", "e-f", "long", "Row", "ts"};
    size_t count = 1 + random_below(MAX_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        sl_type_code code = (sl_type_code)random_between(
            SL_TYPE_BOOL, struct_fields.count > 0 ? SL_TYPE_STRUCT : SL_TYPE_ENUM);
        items[i] = (sl_column){
            .name = sl_text(names[i]),
            .type_json = SL_LITERAL("{}"),
            .ordinal = (int64_t)i + 1,
            .type = {code, one_in(3), code == SL_TYPE_STRUCT ? struct_fields : (sl_columns){0}}};
    }
    return sl_columns_make(items, count);
}

typedef struct bench {
    sl_format_config format_config;
    sl_schema_cache *schemas;
    sl_encoder *encoder;
    sl_buffer bytes;
    sl_outputs outputs;
} bench;

static bench *bench_new(sl_encoding encoding) {
    bench *self = sl_alloc(sizeof *self);
    self->format_config = (sl_format_config){
        .format = sl_formats[SL_FORMAT_MUTATION], .encoding = encoding, .rows = SL_ROWS_CAPTURED};
    self->schemas = sl_schema_cache_new();
    self->encoder = sl_encoder_new((sl_encoder_setup){.format_config = &self->format_config,
                                                      .untyped_format = sl_formats[SL_FORMAT_MOD],
                                                      .origin = sl_origin_hash_of(""),
                                                      .schemas = self->schemas});
    return self;
}

static void bench_free(bench **self) {
    sl_encoder_free(&(*self)->encoder);
    sl_schema_cache_free(&(*self)->schemas);
    sl_buffer_free(&(*self)->bytes);
    free((*self)->outputs.items);
    free(*self);
}

static sl_status encode_insert(bench *self, sl_columns columns, sl_bytes values) {
    sl_mod mod = {SL_LITERAL("{}"), SL_LITERAL("{}"), .new_values = values};
    sl_change_record record = {.transaction_id = SL_LITERAL("t"),
                               .sequence = SL_LITERAL("0"),
                               .transaction_tag = SL_LITERAL(""),
                               .table = SL_LITERAL("T"),
                               .capture_type = SL_LITERAL("NEW_ROW"),
                               .operation = SL_INSERT,
                               .columns = columns,
                               .mods = &mod,
                               .mod_count = 1};
    self->bytes.size = self->outputs.count = 0;
    SL_TRY(sl_encoder_add(self->encoder, &record, &self->bytes, &self->outputs, &err));
    const sl_output *output = self->outputs.items;
    if (!output->is_unreadable)
        return SL_OK;
    assert_int_equal(self->outputs.count, 1);
    assert_ptr_equal(output->schema, sl_formats[SL_FORMAT_MOD]->fixed_schema());
    return sl_fail(&err, SL_FATAL, "%s", self->bytes.data + output->reason.offset);
}

static sl_bytes bytes_at(const bench *self, sl_extent extent) {
    return (sl_bytes){self->bytes.data + extent.offset, extent.size};
}

static void make_row(sl_buffer *spelled, avro_value_t *mutation, sl_columns columns) {
    avro_value_t choice, row, field;
    AVRO(avro_value_get_by_name(mutation, "after", &choice, NULL));
    AVRO(avro_value_set_branch(&choice, 1, &row));
    for (size_t i = 0, first = random_below(columns.count); i < columns.count; i++) {
        size_t place = (first + i) % columns.count;
        const char *name;
        AVRO(avro_value_get_by_index(&row, place, &field, &name));
        path.size = 0;
        sl_buffer_add(&path, sl_text(name));
        sl_buffer_printf(spelled, "%c\"%s\":", i == 0 ? '{' : ',', columns.items[place].name.data);
        make_optional(spelled, &field, columns.items[place].type);
    }
    sl_buffer_add_char(spelled, '}');
}

static void set_head(avro_value_t *mutation, sl_bytes id) {
    SL_AUTO_FREE char *id_text = sl_bytes_dup(id);
    const char *texts[][2] = {{"table", "T"}, {"op", "INSERT"}, {"key", "{}"}, {"id", id_text}};
    avro_value_t field, none;
    for (size_t i = 0; i < SL_COUNT(texts); i++) {
        AVRO(avro_value_get_by_name(mutation, texts[i][0], &field, NULL));
        AVRO(avro_value_set_string(&field, texts[i][1]));
    }
    AVRO(avro_value_get_by_name(mutation, "before", &field, NULL));
    AVRO(avro_value_set_branch(&field, 0, &none));
}

/* A map can be written in several ways, so this one is read back. */
static void expect_nanos(sl_bytes written) {
    avro_value_t map;
    AVRO(avro_generic_value_new(nanos_map.iface, &map));
    avro_reader_t reader = avro_reader_memory(written.data, (int64_t)written.size);
    AVRO(avro_value_read(reader, &map));
    assert_true(avro_value_equal(&map, &nanos_map) && avro_skip(reader, 1) != 0);
    avro_reader_free(reader);
    avro_value_decref(&map);
}

static void compare_random_row(void) {
    sl_column inner[MAX_COLUMNS], outer[MAX_COLUMNS];
    sl_columns columns = random_columns(outer, random_columns(inner, (sl_columns){0}));
    SL_AUTO(bench_free) bench *avro = bench_new(SL_ENCODING_AVRO);
    const sl_table_plan *table_plan;
    expect_ok(sl_encoder_preview(avro->encoder, &(sl_table_info){"T", columns}, &table_plan, &err),
              &err);

    avro_schema_t schema;
    AVRO(avro_schema_from_json_length(table_plan->schema->json.data, table_plan->schema->json.size,
                                      &schema));
    avro_value_iface_t *class = avro_generic_class_from_schema(schema);
    avro_value_t mutation;
    AVRO(avro_generic_value_new(class, &mutation));
    avro_value_t last_field;
    AVRO(avro_value_get_by_name(&mutation, "nanos_after", &last_field, NULL));
    AVRO(avro_generic_value_new(last_field.iface, &nanos_map));
    AUTO_BUFFER spelled = {0};
    make_row(&spelled, &mutation, columns);
    expect_ok(encode_insert(avro, columns, sl_buffer_bytes(&spelled)), &err);
    set_head(&mutation, bytes_at(avro, avro->outputs.items[0].id));

    sl_bytes ours = bytes_at(avro, avro->outputs.items[0].value);
    SL_AUTO_FREE char *theirs = sl_alloc(ours.size);
    avro_writer_t writer = avro_writer_memory(theirs, (int64_t)ours.size);
    AVRO(avro_value_write(writer, &mutation));
    size_t size = (size_t)avro_writer_tell(writer) - 1; /* Less the last field, left empty. */
    require(memcmp(ours.data, theirs, size) == 0, "other bytes for %s", sl_buffer_text(&spelled));
    expect_nanos(sl_bytes_after(ours, size));
    avro_value_decref(&nanos_map);
    sl_buffer_free(&path);
    avro_writer_free(writer);
    avro_value_decref(&mutation);
    avro_value_iface_decref(class);
    avro_schema_decref(schema);

    SL_AUTO(bench_free) bench *json = bench_new(SL_ENCODING_JSON);
    expect_ok(encode_insert(json, columns, sl_buffer_bytes(&spelled)), &err);
    sl_bytes line = bytes_at(json, json->outputs.items[0].value);
    json_auto_t *read = json_loadb(line.data, line.size, JSON_REJECT_DUPLICATES, NULL);
    require(json_object_size(json_object_get(read, "after")) == columns.count, "%.*s",
            SL_SPAN(line));
}

TEST(a_typed_row_is_the_datum_that_avro_c_writes) {
    for_each_seed(1500, compare_random_row);
}

TEST(a_value_that_is_not_of_its_type_is_refused_in_both_encodings) {
    static const struct {
        sl_type_code code;
        bool is_array;
        const char *value;
    } cases[] = {
        {SL_TYPE_BOOL, false, "1"},
        {SL_TYPE_INT64, false, "'9223372036854775808'"},
        {SL_TYPE_INT64, false, "1.5"},
        {SL_TYPE_INT64, false, "['1']"},
        {SL_TYPE_INT64, true, "'1'"},
        {SL_TYPE_INT64, true, "['1','x']"},
        {SL_TYPE_FLOAT32, false, "1e39"},
        {SL_TYPE_FLOAT64, false, "''"},
        {SL_TYPE_NUMERIC, false, "'0.0000000001'"},
        {SL_TYPE_NUMERIC, false, "'1e29'"},
        {SL_TYPE_NUMERIC, false, "'NaN'"},
        {SL_TYPE_BYTES, false, "'abc'"},
        {SL_TYPE_BYTES, false, "'a bc'"},
        {SL_TYPE_BYTES, false, "'===='"},
        {SL_TYPE_DATE, false, "'2026-02-29'"},
        {SL_TYPE_TIMESTAMP, false, "'2026-01-01'"},
        {SL_TYPE_STRING, false, "7"},
        {SL_TYPE_STRING, false, "'\\ud800'"},
    };
    for (size_t i = 0; i < 2 * SL_COUNT(cases); i++) {
        SL_AUTO(bench_free) bench *self = bench_new((sl_encoding)(i % 2));
        sl_column column = {.name = SL_LITERAL("c"),
                            .type = {.code = cases[i / 2].code, .is_array = cases[i / 2].is_array}};
        SL_AUTO_FREE char *object = sl_format("{'c':%s}", cases[i / 2].value);
        SL_AUTO_FREE char *values = with_double_quotes(object);
        expect_fatal(encode_insert(self, sl_columns_make(&column, 1), sl_text(values)), &err,
                     "column c is not of its type");
    }
}

TEST(a_value_for_an_unlisted_column_is_not_dropped) {
    SL_AUTO(bench_free) bench *self = bench_new(SL_ENCODING_AVRO);
    sl_column column = {.name = SL_LITERAL("c"), .type.code = SL_TYPE_BOOL};
    expect_fatal(
        encode_insert(self, sl_columns_make(&column, 1), SL_LITERAL("{\"c\":true,\"d\":1}")), &err,
        "do not list");
}

TEST(names_that_avro_forbids_are_escaped_without_collisions) {
    static const char *const cases[][2] = {{"Plain_1", "Plain_1"}, {"a$", "a_x24"},
                                           {"cpu_x86", "cpu_x86"}, {"$_x24", "_x24_x5Fx24"},
                                           {"a_x2", "a_x2"},       {"max_xy", "max_xy"},
                                           {"2nd", "_x32nd"},      {"é", "_xC3_xA9"}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        AUTO_BUFFER name = {0};
        sl_identifier_add(&name, sl_text(cases[i][0]));
        expect_bytes(sl_buffer_bytes(&name), cases[i][1]);
    }
}

static void compare_with_parsing(void) {
    AUTO_BUFFER text = {0}, spelled = {0};
    for (size_t size = random_below(one_in(4) ? 42 : 6); size > 0; size--)
        sl_buffer_add_char(&text, "-.e0019"[random_between(one_in(5) ? 0 : 3, 6)]);
    sl_decimal number;
    char bytes[SL_DECIMAL_MAX_BYTES];
    bool is_numeric = sl_decimal_parse(sl_buffer_bytes(&text), &number) &&
                      sl_decimal_to_bytes(&number, bytes) > 0;
    if (is_numeric)
        sl_decimal_add_text(&spelled, &number);
    require(sl_decimal_is_canonical(sl_buffer_bytes(&text)) ==
                (is_numeric && sl_bytes_equal(sl_buffer_bytes(&text), sl_buffer_bytes(&spelled))),
            "%s", sl_buffer_text(&text));
}

TEST(a_numeric_is_canonical_only_if_parsing_would_not_change_it) {
    for_each_seed(50000, compare_with_parsing);
}

int main(void) {
    sl_log_configure(SL_LOG_ERROR, SL_LOG_TEXT);
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(a_typed_row_is_the_datum_that_avro_c_writes),
        cmocka_unit_test(a_value_that_is_not_of_its_type_is_refused_in_both_encodings),
        cmocka_unit_test(a_value_for_an_unlisted_column_is_not_dropped),
        cmocka_unit_test(names_that_avro_forbids_are_escaped_without_collisions),
        SEEDED_TEST(a_numeric_is_canonical_only_if_parsing_would_not_change_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
