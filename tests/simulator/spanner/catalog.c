#include "spanner/catalog.h"

#include "base/timestamp.h"

#include <stdarg.h>
#include <stdlib.h>

/* A column's declared type is the type that a query reports for it. The two %s are the type of a
 * flag: BOOL in GoogleSQL, the text YES or NO in PostgreSQL. */
static const char views[] =
    "ATTACH ':memory:' AS information_schema;"
    "CREATE TABLE information_schema.schemata (catalog_name TEXT, schema_name TEXT);"
    "CREATE TABLE information_schema.database_options (catalog_name TEXT, schema_name TEXT,"
    "  option_name TEXT, option_type TEXT, option_value TEXT);"
    "CREATE TABLE information_schema.tables (table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, table_type TEXT, parent_table_name TEXT, spanner_state TEXT);"
    "CREATE TABLE information_schema.columns (table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, column_name TEXT, ordinal_position INT64, is_nullable TEXT,"
    "  spanner_type TEXT, is_generated TEXT, column_default TEXT, spanner_state TEXT);"
    "CREATE TABLE information_schema.index_columns (table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, index_name TEXT, index_type TEXT, column_name TEXT,"
    "  ordinal_position INT64, column_ordering TEXT, is_nullable TEXT, spanner_type TEXT);"
    "CREATE TABLE information_schema.change_streams (change_stream_catalog TEXT,"
    "  change_stream_schema TEXT, change_stream_name TEXT, `all` %s);"
    "CREATE TABLE information_schema.change_stream_tables (change_stream_catalog TEXT,"
    "  change_stream_schema TEXT, change_stream_name TEXT, table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, all_columns %s);"
    "CREATE TABLE information_schema.change_stream_columns (change_stream_catalog TEXT,"
    "  change_stream_schema TEXT, change_stream_name TEXT, table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, column_name TEXT);"
    "CREATE TABLE information_schema.change_stream_options (change_stream_catalog TEXT,"
    "  change_stream_schema TEXT, change_stream_name TEXT, option_name TEXT, option_type TEXT,"
    "  option_value TEXT);"
    "CREATE TABLE information_schema.routines (routine_catalog TEXT, routine_schema TEXT,"
    "  routine_name TEXT, routine_type TEXT);"
    "CREATE TABLE information_schema.placements (placement_name TEXT);"
    "CREATE TABLE information_schema.column_options (table_catalog TEXT, table_schema TEXT,"
    "  table_name TEXT, column_name TEXT, option_name TEXT, option_type TEXT, option_value TEXT);";

typedef struct builder {
    sqlite3 *database;
    const sim_schema *schema;
    const sim_epoch *epoch;
    const char *catalog, *default_schema, *string_type;
} builder;

/* The format is SQLite's, in which %Q is a quoted string. */
static void execute(const builder *build, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (sql == NULL || sqlite3_exec(build->database, sql, NULL, NULL, NULL) != SQLITE_OK)
        die(EXIT_FAILURE, "build INFORMATION_SCHEMA: %s", sqlite3_errmsg(build->database));
    sqlite3_free(sql);
}

static const char *flag_literal(const builder *build, bool value) {
    if (is_postgresql(build->schema->options))
        return value ? "'YES'" : "'NO'";
    return value ? "TRUE" : "FALSE";
}

/* A stream FOR ALL has no rows in these views, and a wholly watched table none for its columns. */
static void add_watch(const builder *build, const sim_table *table, const sim_layout *layout,
                      const char *schema, const char *name) {
    const sim_options *options = build->schema->options;
    if (options->watch == NULL || options->suspended || table->watch == WATCH_NOTHING)
        return;
    execute(build, "INSERT INTO change_stream_tables VALUES (%Q, %Q, %Q, %Q, %Q, %Q, %s)",
            build->catalog, build->default_schema, build->schema->stream_name, build->catalog,
            schema, name, flag_literal(build, table->watch == WATCH_ALL_COLUMNS));
    for (size_t i = 0; table->watch == WATCH_LISTED_COLUMNS && i < table->column_count; i++) {
        if (((table->watched & layout->columns) >> i & 1) != 0)
            execute(build, "INSERT INTO change_stream_columns VALUES (%Q, %Q, %Q, %Q, %Q, %Q, %Q)",
                    build->catalog, build->default_schema, build->schema->stream_name,
                    build->catalog, schema, name, table->columns[i].name);
    }
}

/* Privileges hide tables and columns, and a key unless all of it is granted, but not what the
 * stream watches. */
static void add_table(const builder *build, const sim_table *table, const sim_layout *layout) {
    const char *full_name = layout_name(table, layout), *dot = strchr(full_name, '.');
    const char *name = dot ? dot + 1 : full_name;
    char *schema = slice_duplicate(dot ? (sim_slice){full_name, (size_t)(dot - full_name)}
                                       : slice_of(build->default_schema));
    if (table->granted != 0)
        execute(build, "INSERT INTO tables VALUES (%Q, %Q, %Q, 'BASE TABLE', NULL, 'COMMITTED')",
                build->catalog, schema, name);
    for (size_t i = 0; i < layout->column_count; i++) {
        if ((table->granted >> layout->order[i] & 1) == 0)
            continue;
        const sim_column *column = &table->columns[layout->order[i]];
        sim_slice type =
            buffer_slice(&layout_type(build->schema, table, layout, layout->order[i])->sql);
        if (column->definition->is_commit_timestamp && is_postgresql(build->schema->options))
            type = slice_of("spanner.commit_timestamp");
        else if (column->definition->is_commit_timestamp)
            execute(build,
                    "INSERT INTO column_options VALUES (%Q, %Q, %Q, %Q, 'allow_commit_timestamp',"
                    " 'BOOL', 'TRUE')",
                    build->catalog, schema, name, column->name);
        const char *nullable = column->definition->not_null ? "NO" : "YES";
        execute(build, "INSERT INTO columns VALUES (%Q, %Q, %Q, %Q, %d, %Q, %.*Q, %Q, NULL, %Q)",
                build->catalog, schema, name, column->name, (int)i + 1, nullable, SLICE_ARGS(type),
                column->definition->is_generated ? "ALWAYS" : "NEVER",
                is_write_only(build->schema->options, column->name) ? "WRITE_ONLY" : "COMMITTED");
        if (column->definition->key_position > 0 && (table->keys & ~table->granted) == 0)
            execute(build,
                    "INSERT INTO index_columns VALUES (%Q, %Q, %Q, 'PRIMARY_KEY', 'PRIMARY_KEY',"
                    " %Q, %d, %Q, %Q, %.*Q)",
                    build->catalog, schema, name, column->name, column->definition->key_position,
                    column->definition->is_descending ? "DESC" : "ASC", nullable, SLICE_ARGS(type));
    }
    add_watch(build, table, layout, schema, name);
    free(schema);
}

static void add_true_option(const builder *build, const char *option) {
    execute(build, "INSERT INTO change_stream_options VALUES (%Q, %Q, %Q, %Q, %Q, 'TRUE')",
            build->catalog, build->default_schema, build->schema->stream_name, option,
            is_postgresql(build->schema->options) ? "boolean" : "BOOL");
}

static void add_function(const builder *build, const char *suffix) {
    const sim_options *options = build->schema->options;
    execute(build, "INSERT INTO routines VALUES (%Q, %Q, '%q%q%q', 'TABLE FUNCTION')",
            build->catalog, is_postgresql(options) ? "spanner" : "", function_prefix(options),
            build->schema->stream_name, suffix);
}

static void add_stream(const builder *build) {
    const sim_options *options = build->schema->options;
    const char *name = build->schema->stream_name;
    execute(build, "INSERT INTO change_streams VALUES (%Q, %Q, %Q, %s)", build->catalog,
            build->default_schema, name,
            flag_literal(build, options->watch == NULL && !options->suspended));
    if (options->placements == 0)
        add_function(build, "");
    for (int placement = 0; placement < options->placements; placement++) {
        execute(build, "INSERT INTO placements VALUES ('p%d')", placement);
        if (placement < options->placements - options->hidden_functions)
            add_function(build, placement_suffix(placement).text);
    }
    /* Spanner lists only the options that were set. */
    if (options->capture != CAPTURE_OLD_AND_NEW || build->epoch->capture != options->capture)
        execute(
            build,
            "INSERT INTO change_stream_options VALUES (%Q, %Q, %Q, 'value_capture_type', %Q, %Q)",
            build->catalog, build->default_schema, name, build->string_type,
            capture_name(build->epoch->capture));
    if (is_mutable(options))
        execute(build,
                "INSERT INTO change_stream_options VALUES (%Q, %Q, %Q, 'partition_mode', %Q, "
                "'MUTABLE_KEY_RANGE')",
                build->catalog, build->default_schema, name, build->string_type);
    if (options->placements > 0)
        add_true_option(build, "per_placement_tvf");
    for (int exclusion = 0; exclusion < EXCLUSION_COUNT; exclusion++) {
        if (has_exclusion(options, exclusion))
            add_true_option(build, exclusion_name(exclusion));
    }
    if (options->retention_us != DEFAULT_RETENTION_US) {
        sim_buffer period = {0};
        duration_append(&period, options->retention_us);
        execute(
            build,
            "INSERT INTO change_stream_options VALUES (%Q, %Q, %Q, 'retention_period', %Q, %.*Q)",
            build->catalog, build->default_schema, name, build->string_type, SLICE_ARGS(period));
        buffer_free(&period);
    }
}

static void add_database_options(const builder *build) {
    const sim_options *options = build->schema->options;
    execute(build, "INSERT INTO database_options VALUES (%Q, %Q, 'database_dialect', %Q, %Q)",
            build->catalog, build->default_schema, build->string_type,
            is_postgresql(options) ? "POSTGRESQL" : "GOOGLE_STANDARD_SQL");
    if (options->version_retention_us == UNSET)
        return;
    sim_buffer period = {0};
    duration_append(&period, options->version_retention_us);
    execute(build,
            "INSERT INTO database_options VALUES (%Q, %Q, 'version_retention_period', %Q, %.*Q)",
            build->catalog, build->default_schema, build->string_type, SLICE_ARGS(period));
    buffer_free(&period);
}

void catalog_attach(sqlite3 *database, const sim_schema *schema, int64_t time_us) {
    const sim_epoch *epoch = &schema->epochs[epoch_at(schema, time_us)];
    bool postgresql = is_postgresql(schema->options);
    builder build = {
        .database = database,
        .schema = schema,
        .epoch = epoch,
        .catalog = postgresql ? strrchr(schema->options->database, '/') + 1 : "",
        .default_schema = postgresql ? "public" : "",
        .string_type = postgresql ? "character varying" : "STRING",
    };
    const char *flag_type = postgresql ? "TEXT" : "BOOL";
    execute(&build, views, flag_type, flag_type);
    add_database_options(&build);
    for (size_t i = 0; i < schema->table_count; i++) {
        if (epoch->layouts[i].exists)
            add_table(&build, &schema->tables[i], &epoch->layouts[i]);
    }
    execute(&build,
            "INSERT INTO schemata SELECT table_catalog, table_schema FROM tables UNION"
            " SELECT %Q, %Q",
            build.catalog, postgresql ? "information_schema" : "INFORMATION_SCHEMA");
    add_stream(&build);
}
