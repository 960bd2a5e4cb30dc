#include "history/schema.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct type_names {
    const char *code, *googlesql, *postgresql;
    const char *annotation; /* PostgreSQL only. */
    const char *proto_name; /* GoogleSQL only. */
} type_names;

static const type_names names_by_type[] = {
    [TYPE_BOOL] = {"BOOL", "BOOL", .postgresql = "boolean"},
    [TYPE_INT64] = {"INT64", "INT64", .postgresql = "bigint"},
    [TYPE_FLOAT32] = {"FLOAT32", "FLOAT32", .postgresql = "real"},
    [TYPE_FLOAT64] = {"FLOAT64", "FLOAT64", .postgresql = "double precision"},
    [TYPE_TIMESTAMP] = {"TIMESTAMP", "TIMESTAMP", .postgresql = "timestamp with time zone"},
    [TYPE_DATE] = {"DATE", "DATE", .postgresql = "date"},
    [TYPE_STRING] = {"STRING", "STRING(MAX)", .postgresql = "character varying"},
    [TYPE_BYTES] = {"BYTES", "BYTES(MAX)", .postgresql = "bytea"},
    [TYPE_NUMERIC] = {"NUMERIC", "NUMERIC", .postgresql = "numeric", .annotation = "PG_NUMERIC"},
    [TYPE_JSON] = {"JSON", "JSON", .postgresql = "jsonb", .annotation = "PG_JSONB"},
    [TYPE_UUID] = {"UUID", "UUID", .postgresql = "uuid"},
    [TYPE_INTERVAL] = {"INTERVAL", "INTERVAL", .postgresql = "interval"},
    [TYPE_ARRAY] = {.code = "ARRAY"},
    [TYPE_PROTO] = {"PROTO", "PROTO<bank.Address>", .proto_name = "bank.Address"},
    [TYPE_ENUM] = {"ENUM", "ENUM<bank.Tier>", .proto_name = "bank.Tier"},
    [TYPE_TOKENLIST] = {"TOKENLIST", "TOKENLIST", .postgresql = "spanner.tokenlist"},
};

const char *schema_type_name(uint64_t code) {
    const char *name = code < TYPE_TOKENLIST ? names_by_type[code].code : NULL;
    return name ? name : "TYPE_CODE_UNSPECIFIED";
}

const char *schema_proto_name(sim_type type) {
    return names_by_type[type].proto_name;
}

int schema_compare_members(const sim_schema *schema, const char *left, const char *right) {
    if (is_postgresql(schema->options) && strlen(left) != strlen(right))
        return strlen(left) < strlen(right) ? -1 : 1;
    return strcmp(left, right);
}

void schema_append_spaced(const sim_schema *schema, sim_buffer *out, const char *json) {
    for (; *json != '\0'; json++) {
        if (*json == ',' || *json == ':')
            buffer_append(out, *json == ',' ? schema->comma : schema->colon);
        else
            buffer_append_char(out, *json);
    }
}

/* PostgreSQL folds the unquoted names of a DDL statement to lower case. */
static char *spell_name(const sim_schema *schema, const char *name) {
    char *spelt = slice_duplicate(slice_of(name));
    for (char *letter = spelt; is_postgresql(schema->options) && *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return spelt;
}

static void spell_type(const sim_schema *schema, sim_column_type *type, sim_type code,
                       bool is_array) {
    bool postgresql = is_postgresql(schema->options);
    /* PostgreSQL has neither, so there such a column has the type that its values are sent as. */
    if ((postgresql || schema->options->no_protos) && (code == TYPE_PROTO || code == TYPE_ENUM))
        code = code == TYPE_PROTO ? TYPE_BYTES : TYPE_INT64;
    const type_names *names = &names_by_type[code];
    *type = (sim_column_type){.code = code,
                              .is_annotated = postgresql && names->annotation != NULL,
                              .proto_name = names->proto_name};

    sim_buffer json = {0};
    if (is_array)
        buffer_printf(&json, "{%s\"array_element_type\":", postgresql ? "\"code\":\"ARRAY\"," : "");
    buffer_printf(&json, "{\"code\":\"%s\"", names->code);
    if (type->is_annotated)
        buffer_printf(&json, ",\"type_annotation\":\"%s\"", names->annotation);
    if (names->proto_name != NULL)
        buffer_printf(&json, ",\"proto_type_fqn\":\"%s\"", names->proto_name);
    buffer_append_char(&json, '}');
    if (is_array)
        buffer_append_text(&json, postgresql ? "}" : ",\"code\":\"ARRAY\"}");
    buffer_append_char(&json, '\0');
    schema_append_spaced(schema, &type->json, json.data);
    buffer_free(&json);

    if (postgresql)
        buffer_printf(&type->sql, is_array ? "%s[]" : "%s", names->postgresql);
    else
        buffer_printf(&type->sql, is_array ? "ARRAY<%s>" : "%s", names->googlesql);
}

static void free_type(sim_column_type *type) {
    buffer_free(&type->json);
    buffer_free(&type->sql);
}

static void insert_in_member_order(const sim_schema *schema, sim_table *table, size_t position) {
    const char *name = table->columns[position].name;
    uint8_t *slot = table->member_order + position;
    for (; slot > table->member_order &&
           schema_compare_members(schema, table->columns[slot[-1]].name, name) > 0;
         slot--)
        *slot = slot[-1];
    *slot = (uint8_t)position;
}

static void init_table(const sim_schema *schema, sim_table *table,
                       const sim_table_definition *definition) {
    table->definition = definition;
    table->name = spell_name(schema, definition->name);
    table->column_count = definition->column_count;
    for (size_t i = 0; i < table->column_count; i++) {
        sim_column *column = &table->columns[i];
        column->definition = &definition->columns[i];
        column->name = spell_name(schema, column->definition->name);
        buffer_printf(&column->member_prefix, "\"%s\"%s", column->name, schema->colon.data);
        spell_type(schema, &column->type, column->definition->type, column->definition->is_array);
        insert_in_member_order(schema, table, i);
        if (column->definition->key_position > 0) {
            table->keys |= COLUMN(i);
            table->key_order[column->definition->key_position - 1] = (uint8_t)i;
            table->key_count++;
        } else if (!column->definition->is_generated) {
            table->values |= COLUMN(i);
        }
    }
    for (size_t i = 0; i < definition->update_shape_count; i++)
        table->updatable |= definition->update_shapes[i];
}

static void plan_rename(sim_schema *schema, const char *flag) {
    const char *equals = strchr(flag, '=');
    int table = equals ? schema_find_table(schema, (sim_slice){flag, (size_t)(equals - flag)}) : -1;
    if (table < 0 || equals[1] == '\0')
        die(EXIT_USAGE, "--rename: expected OLD=NEW with one of the tables, not \"%s\"", flag);
    schema->tables[table].new_name = spell_name(schema, equals + 1);
}

void schema_init(sim_schema *schema, const sim_options *options,
                 const sim_table_definition *definitions, size_t count) {
    bool spaced = is_postgresql(options) && options->json_spaces == QUIRK_ON;
    *schema = (sim_schema){
        .options = options,
        .tables = allocate(count, sizeof *schema->tables),
        .table_count = count,
        .comma = slice_of(spaced ? ", " : ","),
        .colon = slice_of(spaced ? ": " : ":"),
    };
    schema->stream_name = spell_name(schema, options->stream);
    spell_type(schema, &schema->bytes_type, TYPE_BYTES, false);
    for (size_t i = 0; i < count; i++)
        init_table(schema, &schema->tables[i], &definitions[i]);
    if (options->rename != NULL)
        plan_rename(schema, options->rename);
}

int schema_find_table(const sim_schema *schema, sim_slice name) {
    for (size_t i = 0; i < schema->table_count; i++) {
        const sim_table *table = &schema->tables[i];
        if (slice_equals_folded(name, table->name) ||
            (table->new_name != NULL && slice_equals_folded(name, table->new_name)))
            return (int)i;
    }
    return -1;
}

int table_find_column(const sim_table *table, sim_slice name) {
    for (size_t i = 0; i < table->column_count; i++) {
        if (slice_equals_folded(name, table->columns[i].name))
            return (int)i;
    }
    return -1;
}

void schema_free(sim_schema *schema) {
    for (sim_table *table = schema->tables; table < schema->tables + schema->table_count; table++) {
        for (size_t i = 0; i < table->column_count; i++) {
            free(table->columns[i].name);
            buffer_free(&table->columns[i].member_prefix);
            free_type(&table->columns[i].type);
        }
        free(table->name);
        free(table->new_name);
    }
    free_type(&schema->bytes_type);
    free(schema->epochs);
    free(schema->tables);
    free(schema->stream_name);
}
