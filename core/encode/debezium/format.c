/* Declares the format `debezium`: its options, their rules, and its traits. */
#include "encode/debezium/envelope.h"
#include "encode/debezium/metadata.h"
#include "encode/debezium/source_info.h"

static const char *const deletes_names[] = {"rewrite", "tombstone", "null", NULL};

static const sl_option options[] = {
    {.name = "json_schemas",
     .type = SL_OPTION_BOOL,
     .fallback = "true",
     .offset = offsetof(sl_debezium_config, json_schemas),
     .help =
         "For debezium in JSON: put the schema in every key and value, as schemas.enable does."},
    {.name = "low_watermarks",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_debezium_config, low_watermarks),
     .help = "For debezium: fill in source.low_watermark, and send stamps, which are records with "
             "op \"m\", to every partition of every table's topic."},
    {.name = "stamp_interval",
     .type = SL_OPTION_DURATION,
     .fallback = "10s",
     .min = "1ms",
     .max = "24h",
     .offset = offsetof(sl_debezium_config, stamp_interval_ms),
     .help = "For low_watermarks: how often to send stamps. They go at most once for each commit."},
    {.name = "unwrap",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_debezium_config, unwrap.is_on),
     .help = "For debezium: the row in place of the envelope, as ExtractNewRecordState gives it."},
    {.name = "unwrap_deletes",
     .type = SL_OPTION_CHOICE,
     .choices = deletes_names,
     .fallback = "rewrite",
     .offset = offsetof(sl_debezium_config, unwrap.deletes),
     .help = "For unwrap: a delete is the old row, marked by a field __deleted; a record without a "
             "value; or JSON's null."},
    {.name = "unwrap_fields",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_debezium_config, unwrap.fields),
     .help = "For unwrap: members of the envelope to add to the row, each as \"name=member\", such "
             "as \"__table=source.table\"."},
    {.name = "logical_tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(sl_debezium_config, logical.tables),
     .help = "For debezium: rewrites of CONNECTOR.TABLE, each as \"REGEX => REPLACEMENT\". A "
             "table's schemas take the new name, as with ByLogicalTableRouter."},
    {.name = "logical_key_field",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_debezium_config, logical.key_field),
     .help = "For logical_tables: a field that such a table's keys get, which holds the old name."},
    {.name = "logical_key_value",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_debezium_config, logical.key_value),
     .help = "A rewrite of the name in that field, as \"REGEX => REPLACEMENT\"."},
    {.name = "logical_keys_only",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_debezium_config, logical.keeps_value_names),
     .help = "For logical_tables: leave the value's schema as it is, as where the router follows "
             "ExtractNewRecordState."},
};

static const sl_option_dependency dependencies[] = {
    {"stamp_interval", "low_watermarks"},
    {"unwrap_fields", "unwrap"},
    {"unwrap_deletes", "unwrap"},
    {"logical_key_field", "logical_tables"},
    {"logical_keys_only", "logical_tables"},
    {"logical_key_value", "logical_key_field"},
    {0},
};

static sl_status validate(const sl_format_config *config, sl_setting_error *err) {
    const sl_debezium_config *own = config->own;
    sl_strings fields = own->unwrap.fields;
    if (own->low_watermarks && own->unwrap.is_on)
        return sl_fail_setting(err, "low_watermarks",
                               "a stamp has no row, so unwrap, which is ExtractNewRecordState, "
                               "would leave nothing of it; turn one of the two off");
    if (own->unwrap.deletes == SL_DELETES_NULL && config->encoding != SL_ENCODING_JSON)
        return sl_fail_setting(err, "unwrap_deletes",
                               "only JSON has a null that is no tombstone; choose \"tombstone\"");
    if (fields.count > SL_MAX_UNWRAP_FIELDS)
        return sl_fail_setting(err, "unwrap_fields", "there can be %d at most",
                               SL_MAX_UNWRAP_FIELDS);
    sl_metadata_field field;
    for (size_t i = 0; i < fields.count; i++)
        if (!sl_metadata_field_parse(fields.items[i], &field))
            return sl_fail_setting(err, "unwrap_fields",
                                   "write item %zu as \"name=member\", with a member of the "
                                   "envelope such as op, ts_ms or source.table",
                                   i + 1);
    return sl_logical_config_validate(&own->logical, err);
}

static sl_status fit_sink(const sl_format_config *config, const char *sink_type,
                          sl_sink_traits *traits, sl_setting_error *err) {
    int32_t deletes = ((const sl_debezium_config *)config->own)->unwrap.deletes;
    if (deletes == SL_DELETES_TOMBSTONE)
        *traits |= SL_SINK_MIRRORS_TABLES;
    if (deletes != SL_DELETES_REWRITE && !(*traits & SL_SINK_SENDS_KEYS))
        return sl_fail_setting(
            err, "unwrap_deletes",
            "with \"%s\", only a delete's key names its row, and a %s sink sends no keys, so every "
            "delete would be lost. Choose \"rewrite\", which sends the old row with __deleted, or "
            "leave DELETE out of operations",
            deletes_names[deletes], sink_type);
    return SL_OK;
}

static int64_t stamp_interval_ms(const sl_format_config *config) {
    const sl_debezium_config *own = config->own;
    return own != NULL && own->low_watermarks ? own->stamp_interval_ms : 0;
}

const sl_format_ops sl_debezium_format = {
    .name = "debezium",
    .describe = sl_envelope_describe_value,
    .write = sl_envelope_write_value,
    .shared_options = SL_TAKES_ROWS | SL_TAKES_LITERAL_ROWS,
    .options = SL_OPTION_TABLE(options),
    .config_size = sizeof(sl_debezium_config),
    .dependencies = dependencies,
    .validate = validate,
    .fit_sink = fit_sink,
    .needs = SL_NEED_COLUMNS | SL_NEED_READING,
    .setup_flags = SL_SETUP_EXPECTS_TOMBSTONES,
    .partial_rows_advice =
        "rows = \"debezium\", to write NULL for each column that was not sent, as Debezium does",
    .describe_key = sl_envelope_describe_key,
    .write_key = sl_envelope_write_key,
    .make_plan = sl_envelope_make_plan,
    .free_plan = sl_envelope_free_plan,
    .spells_like_java = true,
    .stamp_interval_ms = stamp_interval_ms,
    .write_stamp = sl_envelope_write_stamp,
    .set_low_watermark = sl_debezium_set_low_watermark,
};
