/* Mod records against avro-c and jansson, and schema fingerprints against known ones. */
#include <avro.h>
#include <jansson.h>

#include "encode/format.h"
#include "encode/formats/registry.h"
#include "encode/names.h"
#include "encode/schema.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

static sl_bytes random_text(sl_string_list *owner) {
    AUTO_BUFFER text = {0};
    add_random_text(&text, one_in(20) ? 9000 : 70);
    sl_string_list_add(owner, sl_buffer_bytes(&text));
    return sl_text(owner->items[owner->count - 1]);
}

static int64_t random_long(void) {
    static const int64_t edges[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    return one_in(2) ? RANDOM_ITEM(edges) : (int64_t)(random_word() >> random_below(64));
}

/* The fields that a change must give, by name. */
static json_t *fields_of(const sl_change *change) {
    const sl_change_record *record = change->record;
    const sl_mod *mod = &record->mods[change->index];
    static const char *const operations[] = {
        [SL_INSERT] = "INSERT", [SL_UPDATE] = "UPDATE", [SL_DELETE] = "DELETE"};
    /* clang-format off */
    return json_pack("{ss ss? ss? ss ss ss sI ss ss si ss ss sb sb si sI sI sb}",
        "keysJson", mod->key.data,
        "oldValuesJson", record->operation == SL_INSERT ? NULL : mod->old_values.data,
        "newValuesJson", record->operation == SL_DELETE ? NULL : mod->new_values.data,
        "id", change->id.data,
        "tableName", record->table.data,
        "modType", operations[record->operation],
        "commitTimestamp", (json_int_t)record->commit_time / 1000,
        "serverTransactionId", record->transaction_id.data,
        "recordSequence", record->sequence.data,
        "modIndex", (int)change->index,
        "valueCaptureType", record->capture_type.data,
        "transactionTag", record->transaction_tag.data,
        "isSystemTransaction", record->is_system_transaction,
        "snapshot", false,
        "numberOfModsInRecord", (int)record->mod_count,
        "numberOfRecordsInTransaction", (json_int_t)record->records_in_transaction,
        "numberOfPartitionsInTransaction", (json_int_t)record->partitions_in_transaction,
        "isLastRecordInTransactionInPartition", record->is_last_in_partition);
    /* clang-format on */
}

static int set_value(avro_value_t *value, const json_t *json) {
    avro_value_t branch;
    switch (avro_value_get_type(value)) {
    case AVRO_UNION:
        require(avro_value_set_branch(value, !json_is_null(json), &branch) == 0, "no such branch");
        return set_value(&branch, json);
    case AVRO_NULL:
        return avro_value_set_null(value);
    case AVRO_BOOLEAN:
        return avro_value_set_boolean(value, json_is_true(json));
    case AVRO_INT32:
        return avro_value_set_int(value, (int32_t)json_integer_value(json));
    case AVRO_INT64:
        return avro_value_set_long(value, json_integer_value(json));
    default:
        return avro_value_set_string(value, json_string_value(json));
    }
}

static void expect_avro_cs_datum(const sl_change *change, json_t *fields) {
    AUTO_BUFFER ours = {0};
    sl_formats[SL_FORMAT_MOD]->write(&(sl_datum){.values.writer = {&ours, .is_json = false}},
                                     change);

    avro_schema_t schema;
    sl_bytes text = sl_formats[SL_FORMAT_MOD]->fixed_schema()->json;
    assert_int_equal(avro_schema_from_json_length(text.data, text.size, &schema), 0);
    assert_int_equal(avro_schema_record_size(schema), json_object_size(fields));
    avro_value_iface_t *class = avro_generic_class_from_schema(schema);
    avro_value_t record, field;
    assert_int_equal(avro_generic_value_new(class, &record), 0);
    const char *name;
    json_t *json;
    json_object_foreach (fields, name, json) {
        require(avro_value_get_by_name(&record, name, &field, NULL) == 0, "no field %s", name);
        assert_int_equal(set_value(&field, json), 0);
    }
    SL_AUTO_FREE char *theirs = sl_alloc(ours.size);
    avro_writer_t writer = avro_writer_memory(theirs, (int64_t)ours.size);
    assert_int_equal(avro_value_write(writer, &record), 0);
    assert_int_equal(avro_writer_tell(writer), ours.size);
    assert_memory_equal(ours.data, theirs, ours.size);
    avro_writer_free(writer);
    avro_value_decref(&record);
    avro_value_iface_decref(class);
    avro_schema_decref(schema);
}

static void expect_json_line(const sl_change *change, json_t *fields) {
    AUTO_BUFFER line = {0};
    sl_formats[SL_FORMAT_MOD]->write(&(sl_datum){.values.writer = {&line, .is_json = true}},
                                     change);
    assert_null(strchr(sl_buffer_text(&line), '\n'));
    json_auto_t *read = json_loads(line.data, JSON_REJECT_DUPLICATES, NULL);
    const char *text = json_string_value(json_object_get(read, "commitTimestamp"));
    sl_time time;
    require(text != NULL && sl_time_parse(sl_text(text), &time), "no time in %s", line.data);
    json_object_set_new(read, "commitTimestamp", json_integer(time / SL_MICROSECOND));
    require(json_equal(read, fields), "other values in %s", line.data);
}

static void compare_random_change(void) {
    SL_AUTO(sl_string_list_free) sl_string_list texts = {0};
    sl_mod mods[100];
    sl_change_record record = {.mods = mods, .mod_count = 1 + random_below(SL_COUNT(mods))};
    sl_change change = {.record = &record, .index = random_below(record.mod_count)};
    sl_mod *mod = &mods[change.index];
    change.mod = mod;
    sl_bytes *spans[] = {&mod->key,        &mod->old_values,       &mod->new_values,
                         &change.id,       &record.table,          &record.capture_type,
                         &record.sequence, &record.transaction_id, &record.transaction_tag};
    for (size_t i = 0; i < SL_COUNT(spans); i++)
        *spans[i] = random_text(&texts);
    record.commit_time = random_between(0, 9000000000 * SL_SECOND);
    record.operation = (sl_operation)random_between(SL_INSERT, SL_DELETE);
    record.is_last_in_partition = one_in(2);
    record.is_system_transaction = one_in(2);
    record.records_in_transaction = random_long();
    record.partitions_in_transaction = random_long();

    json_auto_t *fields = fields_of(&change);
    expect_avro_cs_datum(&change, fields);
    expect_json_line(&change, fields);
}

TEST(a_mod_is_the_datum_that_avro_c_writes_and_the_same_values_as_json) {
    for_each_seed(300, compare_random_change);
}

static sl_error err;

static sl_status parse(const char *text, uint64_t *fingerprint) {
    SL_AUTO_FREE char *json = with_double_quotes(text);
    SL_AUTO(sl_schema_free) sl_schema schema = {0};
    sl_status status = sl_schema_parse(sl_text(json), &schema, &err);
    *fingerprint = schema.fingerprint;
    return status;
}

static void expect_fingerprint(const char *text, uint64_t expected) {
    uint64_t fingerprint;
    expect_ok(parse(text, &fingerprint), &err);
    assert_int_equal(fingerprint, expected);
}

#define BEAM_MOD(second, third)                                                                    \
    "{'type': 'record', 'name': 'Mod', 'doc': 'Not in the canonical form.',"                       \
    " 'namespace': 'org.apache.beam.sdk.io.gcp.spanner.changestreams.model', 'fields': ["          \
    " {'type': {'type': 'string'}, 'name': 'keysJson'},"                                           \
    " {'name': '" second "', 'type': ['null', 'string'], 'default': null},"                        \
    " {'name': '" third "', 'type': ['null', 'string']}]}"

TEST(beams_mod_has_its_known_fingerprints) {
    expect_fingerprint(BEAM_MOD("newValuesJson", "oldValuesJson"), 0xBDD7DEC8BAD3BF25);
    expect_fingerprint(BEAM_MOD("oldValuesJson", "newValuesJson"), 0x562118A95886B6DE);
}

/* These two fingerprints are fastavro's. */
TEST(every_kind_of_type_and_name_is_made_canonical) {
    expect_fingerprint(
        "{'type': 'record', 'name': 'R', 'namespace': 'a.b', 'fields': ["
        " {'name': 'e', 'type': {'type': 'enum', 'symbols': ['X', 'Y'], 'name': 'E'}},"
        " {'name': 'f', 'type': {'size': 4, 'type': 'fixed', 'name': 'c.F'}},"
        " {'name': 'm', 'type': {'type': 'map', 'values': {'items': 'E', 'type': 'array'}}},"
        " {'name': 't', 'type': {'type': 'long', 'logicalType': 'timestamp-micros'}},"
        " {'name': 'r', 'type': ['null', 'R', 'c.F']}]}",
        0x90AF74AAD7C2824A);
}

TEST(the_mod_schema_is_frozen_and_keeps_its_logical_type) {
    const sl_schema *schema = sl_formats[SL_FORMAT_MOD]->fixed_schema();
    assert_int_equal(schema->fingerprint, 0x3EB5A81506624565);
    expect_bytes(schema->name, "spanline.Mod");
    assert_non_null(strstr(schema->json.data, "\"logicalType\":\"timestamp-micros\""));
}

TEST(only_a_valid_record_schema_is_taken) {
    uint64_t fingerprint;
    expect_fatal(parse("{'type': 'record'}", &fingerprint), &err, "not an Avro schema");
    expect_fatal(parse("['null', 'int']", &fingerprint), &err, "not that of a record");
}

static void name_some_columns(void) {
    static const char *const pieces[] = {"a", "$", "_x24", "_x00", "_x5F", "_", "2", "_x32"};
    enum { COUNT = 12 };
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    sl_column columns[COUNT];
    while (names.count < COUNT) {
        SL_AUTO(sl_buffer_free) sl_buffer name = {0};
        for (size_t left = 1 + random_below(3); left > 0; left--)
            sl_buffer_add(&name, sl_text(RANDOM_ITEM(pieces)));
        if (sl_string_list_has(&names, sl_buffer_text(&name)))
            continue;
        sl_string_list_add(&names, sl_buffer_bytes(&name));
        columns[names.count - 1] = (sl_column){.name = sl_text(names.items[names.count - 1])};
    }
    SL_AUTO(sl_string_list_free) sl_string_list fields = {0};
    for (size_t i = 0; i < COUNT; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer field = {0};
        sl_avro_add_field_name(&field, (sl_columns){.items = columns, .count = COUNT},
                               columns[i].name);
        assert_false(sl_string_list_has(&fields, sl_buffer_text(&field)));
        sl_string_list_add(&fields, sl_buffer_bytes(&field));
    }
}

TEST(two_columns_never_share_a_field) {
    for_each_seed(2000, name_some_columns);
}

TEST(each_format_is_registered_under_its_name) {
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++) {
        const sl_format_ops *format = sl_formats[i];
        assert_string_equal(format->name, sl_format_names[i]);
        assert_int_equal(format->partial_rows_advice != NULL,
                         (format->shared_options & SL_TAKES_ROWS) != 0);
    }
}

/* Gives each option in turn a value that is not zero, in `values`, which belongs to `changed`. */
static void expect_each_option_counts(sl_option_table table, char *values,
                                      const sl_format_config *changed,
                                      const sl_format_config *plain) {
    static const char *const items[] = {"x"};
    for (const sl_option *option = table.options; table.count-- > 0; option++) {
        sl_option_value value = {.list = {items, 1}};
        if (option->type == SL_OPTION_STRING)
            value.text = "x";
        size_t size = sl_option_member_size(option->type);
        if (option->type == SL_OPTION_STRING || option->type == SL_OPTION_LIST)
            memcpy(values + option->offset, &value, size);
        else
            values[option->offset] = 1;
        require(!sl_format_config_equal(changed, plain), "%s is ignored", option->name);
        memset(values + option->offset, 0, size);
        assert_true(sl_format_config_equal(changed, plain));
    }
}

TEST(sinks_that_differ_in_any_option_do_not_share_bytes) {
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++) {
        SL_AUTO_FREE char *own = sl_alloc(sl_formats[i]->config_size);
        SL_AUTO_FREE char *zeroes = sl_alloc(sl_formats[i]->config_size);
        sl_format_config changed = {.format = sl_formats[i], .own = own};
        sl_format_config plain = {.format = sl_formats[i], .own = zeroes};
        expect_each_option_counts(sl_shared_format_options, (char *)&changed, &changed, &plain);
        expect_each_option_counts(sl_column_options, (char *)&changed, &changed, &plain);
        expect_each_option_counts(sl_formats[i]->options, own, &changed, &plain);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_is_registered_under_its_name),
        cmocka_unit_test(sinks_that_differ_in_any_option_do_not_share_bytes),
        SEEDED_TEST(two_columns_never_share_a_field),
        SEEDED_TEST(a_mod_is_the_datum_that_avro_c_writes_and_the_same_values_as_json),
        cmocka_unit_test(beams_mod_has_its_known_fingerprints),
        cmocka_unit_test(every_kind_of_type_and_name_is_made_canonical),
        cmocka_unit_test(the_mod_schema_is_frozen_and_keeps_its_logical_type),
        cmocka_unit_test(only_a_valid_record_schema_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
