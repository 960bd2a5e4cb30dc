#include "layout.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/hash.h"
#include "base/json/document.h"
#include "names.h"

/* A label's value cannot be any text, so these hold hashes. */
#define TABLE_LABEL "spanline_table"
#define SOURCE_LABEL "spanline_source"
#define WRITER_LABEL "spanline_writer"

#define OR_NEW_TABLE                                                                               \
    "give the sink another `table` or `dataset`, or leave the table out with exclude_tables"

const named_field changelog_fields[] = {
    [CHANGELOG_OP] = {"op", {FIELD_STRING, false}},
    [CHANGELOG_ID] = {"id", {FIELD_STRING, false}},
    [CHANGELOG_COMMIT_TIMESTAMP] = {"commit_timestamp", {FIELD_TIMESTAMP, false}},
    [CHANGELOG_SNAPSHOT] = {"snapshot", {FIELD_BOOL, false}},
    [CHANGELOG_KEY] = {"key", {FIELD_STRING, false}},
    [CHANGELOG_NANOS] = {"nanos", {FIELD_STRING, false}},
    [CHANGELOG_MISSING] = {"missing", {FIELD_STRING, true}},
    [CHANGELOG_ROW] = {"row", {FIELD_RECORD, false}},
};

static const field_type text_type = {FIELD_STRING, false};

void table_fit_free(table_fit *fit) {
    free(fit->fields.items);
    sl_string_list_free(&fit->added);
    *fit = (table_fit){0};
}

static char *label_for(const char *text) {
    return sl_format("%016" PRIx64, sl_hash(sl_text(text)));
}

static bool has_label(const json_t *table, const char *label, const char *text) {
    SL_AUTO_FREE char *value = label_for(text);
    return strcmp(sl_member_text(json_object_get(table, "labels"), label), value) == 0;
}

bool layout_is_written_by(const json_t *table, const char *writer) {
    return has_label(table, WRITER_LABEL, writer);
}

static bool has_other_label(const json_t *table, const char *label, const char *text) {
    return json_object_get(json_object_get(table, "labels"), label) != NULL &&
           !has_label(table, label, text);
}

sl_status layout_check_source(const bigquery_config *config, const char *table_id,
                              const json_t *table, const char *source, sl_error *err) {
    if (config->mode != MODE_UPSERT || !has_other_label(table, SOURCE_LABEL, source))
        return SL_OK;
    SL_AUTO_FREE char *name = names_in_sql(config, table_id);
    return sl_fail(err, SL_FATAL,
                   "%s was made for another stream or query, and rows of two databases would "
                   "replace each other. If the database is the same, remove the label " SOURCE_LABEL
                   " from it. Otherwise " OR_NEW_TABLE,
                   name);
}

json_t *layout_writer_patch(const char *writer) {
    SL_AUTO_FREE char *label = label_for(writer);
    return json_pack("{s:{s:s}}", "labels", WRITER_LABEL, label);
}

/* New tables -----------------------------------------------------------------------------------*/

static const sl_column_schema *key_column(const sl_table_schema *schema, size_t place) {
    return schema->columns[schema->key[place]];
}

/* Whether BigQuery can hold each of the table's keys as it is, and tell it from every other. */
static bool can_keep_key(const bigquery_config *config, const sl_table_schema *schema) {
    for (size_t i = 0; i < schema->key_count; i++) {
        field_kind kind = field_type_for(config, key_column(schema, i)).kind;
        if (key_column(schema, i)->is_nullable || kind == FIELD_FLOAT64 || kind == FIELD_BYTES ||
            kind == FIELD_TIMESTAMP || kind == FIELD_JSON)
            return false;
    }
    return schema->key_count > 0 && schema->key_count <= BIGQUERY_MAX_KEY_COLUMNS;
}

static size_t count_clustering_columns(const bigquery_config *config,
                                       const sl_table_schema *schema) {
    size_t count = 0;
    for (; count < SL_MIN(schema->key_count, BIGQUERY_MAX_CLUSTERING_COLUMNS); count++) {
        field_type type = field_type_for(config, key_column(schema, count));
        if (type.is_repeated || type.kind == FIELD_FLOAT64 || type.kind == FIELD_BYTES ||
            type.kind == FIELD_JSON)
            break;
    }
    return count;
}

/* The names of the first `count` key columns, or KEY_COLUMN in place of none. Owns: the caller. */
static json_t *key_names(const sl_table_schema *schema, size_t count) {
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        SL_AUTO_FREE char *name = names_column(key_column(schema, i)->name);
        json_array_append_new(names, json_string(name));
    }
    if (count == 0)
        json_array_append_new(names, json_string(KEY_COLUMN));
    return names;
}

static void set_member(json_t *object, const char *name, json_t *value) {
    SL_ASSERT(json_object_set_new(object, name, value) == 0);
}

static void lay_out_mirror(const bigquery_config *config, const sl_table_schema *schema,
                           json_t *table) {
    json_t *key = key_names(schema, can_keep_key(config, schema) ? schema->key_count : 0);
    json_t *clustering = key_names(schema, count_clustering_columns(config, schema));
    set_member(table, "tableConstraints", json_pack("{s:{s:o}}", "primaryKey", "columns", key));
    set_member(table, "clustering", json_pack("{s:o}", "fields", clustering));
    int64_t seconds = config->max_staleness_ms / 1000;
    if (seconds > 0)
        set_member(table, "maxStaleness",
                   json_sprintf("0-0 0 %" PRId64 ":%" PRId64 ":%" PRId64, seconds / 3600,
                                seconds / 60 % 60, seconds % 60));
}

static void lay_out_changelog(json_t *table, json_t *fields) {
    for (size_t i = 0; i < CHANGELOG_FIELD_COUNT; i++) {
        json_t *field = fields_add(fields, changelog_fields[i].name, changelog_fields[i].type);
        if (i == CHANGELOG_ROW)
            set_member(field, "fields", json_array());
    }
    set_member(table, "timePartitioning",
               json_pack("{s:s, s:s}", "type", "DAY", "field",
                         changelog_fields[CHANGELOG_COMMIT_TIMESTAMP].name));
    set_member(table, "clustering",
               json_pack("{s:[s]}", "fields", changelog_fields[CHANGELOG_KEY].name));
}

json_t *layout_new_table(const bigquery_config *config, const char *table_id,
                         const sl_table_schema *schema, const char *source, const char *writer) {
    dataset_name name = names_dataset(config);
    SL_AUTO_FREE char *table_label = label_for(schema->name);
    SL_AUTO_FREE char *source_label = label_for(source);
    SL_AUTO_FREE char *writer_label = label_for(writer);
    json_t *fields = json_array();
    json_t *table =
        json_pack("{s:{s:s%, s:s%, s:s}, s:{s:o}, s:{s:s, s:s, s:s}}", "tableReference",
                  "projectId", name.project.data, name.project.size, "datasetId", name.dataset.data,
                  name.dataset.size, "tableId", table_id, "schema", "fields", fields, "labels",
                  TABLE_LABEL, table_label, SOURCE_LABEL, source_label, WRITER_LABEL, writer_label);
    if (config->mode == MODE_UPSERT)
        lay_out_mirror(config, schema, table);
    else
        lay_out_changelog(table, fields);
    return table;
}

/* Tables that exist ----------------------------------------------------------------------------*/

typedef struct fitting {
    const bigquery_config *config;
    const sl_table_schema *schema;
    const char *table; /* As SQL has it. */
    json_t *fields;    /* Those that take the source's columns. */
    const json_t *key; /* The names in the primary key. NULL if there is none. */
    table_fit *fit;
} fitting;

static bool is_in_key(const fitting *self, const char *name) {
    for (size_t i = 0; i < json_array_size(self->key); i++) {
        const char *each = json_string_value(json_array_get(self->key, i));
        if (each != NULL && strcasecmp(each, name) == 0)
            return true;
    }
    return false;
}

static json_t *add_field(const fitting *self, const char *name, field_type type) {
    sl_string_list_add(&self->fit->added, sl_text(name));
    return fields_add(self->fields, name, type);
}

static bool is_same_type(field_type a, field_type b) {
    return a.kind == b.kind && a.is_repeated == b.is_repeated;
}

static sl_status fit_own_field(const fitting *self, const char *name, sl_error *err) {
    const json_t *field = fields_find(self->fields, name);
    if (field == NULL)
        field = add_field(self, name, text_type);
    if (!is_same_type(field_type_of(field), text_type))
        return sl_fail(err, SL_FATAL, "column %s of %s must be a STRING; drop it, " OR_NEW_TABLE,
                       name, self->table);
    return SL_OK;
}

/* The field for a column's values once it has another type than the first field of its name. Both
 * stay in use, since in a backlog old and new changes can alternate. Owns: the caller. */
static char *name_after_retyping(const char *name, field_type type) {
    SL_AUTO_FREE char *kind = field_type_in_sql((field_type){type.kind, false});
    for (char *at = kind; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    return sl_format("%s__%s%s", name, kind, type.is_repeated ? "_array" : "");
}

/* Under another type a key has another text in KEY_COLUMN too, so its row would be there twice. */
static bool identifies_rows(const fitting *self, const sl_column_schema *column, const char *name) {
    return self->config->mode == MODE_UPSERT && (column->key_place > 0 || is_in_key(self, name));
}

/* What to do about a field that cannot hold a column. Owns: the caller. */
static char *advise_on_type(const fitting *self, const sl_column_schema *column,
                            const json_t *field, const char *other_name) {
    field_type wanted = field_type_for(self->config, column);
    const char *name = sl_member_text(field, "name");
    SL_AUTO_FREE char *needs = field_type_in_sql(wanted);
    if (identifies_rows(self, column, name))
        return sl_format("It is in the primary key, so run DROP TABLE %s, restart the connector, "
                         "and backfill the table. If older changes then stop it again, start a new "
                         "connector with start = \"snapshot\"",
                         self->table);
    if (self->config->mode == MODE_CHANGELOG)
        return sl_format("SQL cannot add to a RECORD, so add the field row.%s of type %s to the "
                         "table's schema in the console or with `bq update`, and restart the "
                         "connector",
                         other_name, needs);
    if (field_rounds(field) && is_same_type(wanted, (field_type){FIELD_NUMERIC, false}) &&
        !field_type_of(field).is_repeated)
        return sl_format("BigQuery would round its values, so run ALTER TABLE %s ALTER COLUMN `%s` "
                         "SET DATA TYPE %s, and restart the connector",
                         self->table, name, sl_member_text(field, "type"));
    return sl_format("To give such values a column of their own, run ALTER TABLE %s ADD COLUMN %s "
                     "%s, and restart the connector",
                     self->table, other_name, needs);
}

static sl_status fail_retyped(const fitting *self, const sl_column_schema *column,
                              const json_t *field, const char *other_name, sl_error *err) {
    SL_AUTO_FREE char *has = field_describe(field);
    SL_AUTO_FREE char *advice = advise_on_type(self, column, field, other_name);
    return sl_fail(err, SL_FATAL, "column %s.%s is %s, and column %s of %s is %s. %s",
                   self->schema->name, column->name, column->type_name,
                   sl_member_text(field, "name"), self->table, has, advice);
}

static sl_status fit_column(const fitting *self, const sl_column_schema *column, sl_error *err) {
    field_type wanted = field_type_for(self->config, column);
    SL_AUTO_FREE char *name = names_column(column->name);
    if (strlen(name) > BIGQUERY_MAX_COLUMN_NAME_BYTES)
        return sl_fail(err, SL_FATAL,
                       "the name of column %s.%s is too long for BigQuery once it is escaped; "
                       "leave it out with exclude_columns",
                       self->schema->name, column->name);
    const json_t *field = fields_find(self->fields, name);
    if (field == NULL)
        field = add_field(self, name, wanted);
    if (!field_type_holds(field_type_of(field), column)) {
        SL_AUTO_FREE char *other_name = name_after_retyping(name, wanted);
        const json_t *other = fields_find(self->fields, other_name);
        if (identifies_rows(self, column, name) || !field_type_holds(field_type_of(other), column))
            return fail_retyped(self, column, field, other_name, err);
        field = other;
    }
    named_field found = {sl_member_text(field, "name"), field_type_of(field)};
    SL_FOR_EACH (earlier, &self->fit->fields)
        if (earlier->name == found.name)
            return sl_fail(err, SL_FATAL,
                           "columns %s and %s of table %s would both be %s in BigQuery; leave one "
                           "out with exclude_columns",
                           self->schema->columns[earlier - self->fit->fields.items]->name,
                           column->name, self->schema->name, found.name);
    *SL_PUSH(&self->fit->fields) = found;
    self->fit->has_nanos |= found.type.kind == FIELD_TIMESTAMP;
    return SL_OK;
}

static sl_status fit_columns(const fitting *self, sl_error *err) {
    for (size_t i = 0; i < self->schema->column_count; i++)
        SL_TRY(fit_column(self, self->schema->columns[i], err));
    return SL_OK;
}

static sl_status fit_key(const fitting *self, sl_error *err) {
    const sl_table_schema *schema = self->schema;
    size_t count = json_array_size(self->key);
    if (count == 1 && is_in_key(self, KEY_COLUMN)) {
        self->fit->has_key_text = true;
        return fit_own_field(self, KEY_COLUMN, err);
    }
    bool is_same = count > 0 && count == schema->key_count, has_key_fields = true;
    SL_AUTO(sl_buffer_free) sl_buffer names = {0};
    for (size_t i = 0; i < schema->key_count; i++) {
        const char *name = self->fit->fields.items[schema->key[i]].name;
        is_same &= is_in_key(self, name);
        has_key_fields &= !sl_string_list_has(&self->fit->added, name);
        sl_buffer_printf(&names, "%s`%s`", i > 0 ? ", " : "", name);
    }
    if (is_same)
        return SL_OK;
    if (count == 0 && has_key_fields && can_keep_key(self->config, schema))
        return sl_fail(err, SL_FATAL,
                       "%s has no primary key. Run ALTER TABLE %s ADD PRIMARY KEY (%s) NOT "
                       "ENFORCED, " OR_NEW_TABLE,
                       self->table, self->table, sl_buffer_text(&names));
    return sl_fail(err, SL_FATAL,
                   "%s does not have the primary key of table %s, (%s), nor (" KEY_COLUMN
                   "), so rows could merge. Run DROP TABLE %s and then backfill it, " OR_NEW_TABLE,
                   self->table, schema->name, sl_buffer_text(&names), self->table);
}

/* With a collation, BigQuery takes "a" and "A" for one key. */
static sl_status check_key_is_exact(const fitting *self, sl_error *err) {
    for (size_t i = 0; i < json_array_size(self->fields); i++) {
        const json_t *field = json_array_get(self->fields, i);
        const char *name = sl_member_text(field, "name");
        if (*sl_member_text(field, "collation") != '\0' && is_in_key(self, name))
            return sl_fail(err, SL_FATAL,
                           "key column %s of %s has a collation, so rows could merge. Remove any "
                           "default collation from the dataset, run DROP TABLE %s and then "
                           "backfill it, " OR_NEW_TABLE,
                           name, self->table, self->table);
    }
    return SL_OK;
}

/* A DELETE has only its key, and a dropped column is NULL. */
static sl_status check_none_required(const fitting *self, sl_error *err) {
    for (size_t i = 0; i < json_array_size(self->fields); i++) {
        const json_t *field = json_array_get(self->fields, i);
        const char *name = sl_member_text(field, "name");
        if (strcmp(sl_member_text(field, "mode"), "REQUIRED") == 0 && !is_in_key(self, name))
            return sl_fail(err, SL_FATAL,
                           "column %s of %s is REQUIRED, and a DELETE has no value for it. Run "
                           "ALTER TABLE %s ALTER COLUMN `%s` DROP NOT NULL",
                           name, self->table, self->table, name);
    }
    return SL_OK;
}

static bool is_changelog(const fitting *self) {
    for (size_t i = 0; i < CHANGELOG_FIELD_COUNT; i++) {
        const json_t *field = fields_find(self->fields, changelog_fields[i].name);
        if (!is_same_type(field_type_of(field), changelog_fields[i].type))
            return false;
    }
    return self->key == NULL;
}

static sl_status fit_mirror(const fitting *self, sl_error *err) {
    if (is_changelog(self))
        return sl_fail(err, SL_FATAL, "%s is a changelog; set mode = \"changelog\", " OR_NEW_TABLE,
                       self->table);
    SL_TRY(fit_columns(self, err));
    SL_TRY(fit_key(self, err));
    SL_TRY(check_key_is_exact(self, err));
    if (self->fit->has_nanos)
        SL_TRY(fit_own_field(self, NANOS_COLUMN, err));
    return check_none_required(self, err);
}

static sl_status fit_changelog(fitting *self, sl_error *err) {
    json_t *columns =
        json_object_get(fields_find(self->fields, changelog_fields[CHANGELOG_ROW].name), "fields");
    if (!is_changelog(self) || !json_is_array(columns))
        return sl_fail(err, SL_FATAL,
                       "%s has a primary key, or lacks the columns of a changelog; " OR_NEW_TABLE,
                       self->table);
    self->fields = columns;
    return fit_columns(self, err);
}

sl_status layout_fit(const bigquery_config *config, const char *table_id, json_t *table,
                     const sl_table_schema *schema, table_fit *fit, sl_error *err) {
    SL_AUTO_FREE char *name = names_in_sql(config, table_id);
    const json_t *key = json_object_get(json_object_get(table, "tableConstraints"), "primaryKey");
    fitting self = {.config = config,
                    .schema = schema,
                    .table = name,
                    .fields = json_object_get(json_object_get(table, "schema"), "fields"),
                    .key = json_object_get(key, "columns"),
                    .fit = fit};
    const char *kind = sl_member_text(table, "type");
    if ((*kind != '\0' && strcmp(kind, "TABLE") != 0) || !json_is_array(self.fields))
        return sl_fail(err, SL_FATAL, "%s is not a table with columns; " OR_NEW_TABLE, name);
    if (has_other_label(table, TABLE_LABEL, schema->name))
        return sl_fail(err, SL_FATAL,
                       "%s was made for another table than %s. If that was only renamed, remove "
                       "the label " TABLE_LABEL " from it. Otherwise " OR_NEW_TABLE,
                       name, schema->name);
    return config->mode == MODE_UPSERT ? fit_mirror(&self, err) : fit_changelog(&self, err);
}
