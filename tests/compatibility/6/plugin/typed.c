/* An at-least-once sink that asks for typed rows. Given a path, it appends a line of JSON for each
 * change, with every cell both as it came and as the host's text. Without one it only reads the
 * cells, for the benchmark. Bytes that may need escapes are in hexadecimal. */
#include <errno.h>
#include <inttypes.h>
#include <spanline/sink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct typed_config {
    const char *path, *columns_path, *refuse_table;
    int32_t wants;
} typed_config;

#define OPTION(member, kind, ...)                                                                  \
    {.name = #member, .type = (kind), .offset = offsetof(typed_config, member), __VA_ARGS__}

/* In the order of sl_row_request, and one more. */
static const char *const requests[] = {"encoded", "both", "new", "unknown", NULL};

static const sl_option options[] = {
    OPTION(path, SL_OPTION_PATH, .help = "The file that gets the changes."),
    OPTION(columns_path, SL_OPTION_PATH, .help = "The file to which check and open write tables."),
    OPTION(refuse_table, SL_OPTION_STRING, .help = "Refuse this table's records."),
    OPTION(wants, SL_OPTION_CHOICE, .choices = requests, .fallback = "both",
           .help = "The rows that it asks for."),
};

struct sl_sink {
    const typed_config *config;
    sl_context *context;
    FILE *out; /* NULL without a path. */
    uint64_t changes, values;
};

static const sl_host *host;

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void print_hex(FILE *out, sl_bytes bytes) {
    putc('"', out);
    for (size_t i = 0; i < bytes.size; i++)
        fprintf(out, "%02x", (unsigned char)bytes.data[i]);
    putc('"', out);
}

static void print_table(FILE *out, const sl_table_schema *table) {
    fprintf(out, "{\"name\":\"%s\",\"key\":[", table->name);
    for (size_t i = 0; i < table->key_count; i++)
        fprintf(out, "%s\"%s\"", i > 0 ? "," : "", table->columns[table->key[i]]->name);
    fputs("],\"columns\":[", out);
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_column_schema *column = table->columns[i];
        fprintf(out, "%s[\"%s\",\"%s\",%s,%" PRIu32 "]", i > 0 ? "," : "", column->name,
                column->type_name, boolean(column->is_nullable), column->key_place);
    }
    fputs("]}", out);
}

static void print_scalar(FILE *out, sl_type_code type, const sl_cell *cell) {
    if (cell->state == SL_CELL_NULL)
        fputs("null", out);
    else if (type == SL_TYPE_BOOL)
        fputs(boolean(cell->boolean), out);
    else if (type == SL_TYPE_INT64 || type == SL_TYPE_ENUM || type == SL_TYPE_DATE)
        fprintf(out, "%" PRId64, cell->integer);
    else if (type == SL_TYPE_TIMESTAMP)
        fprintf(out, "[%" PRId64 ",%" PRId32 "]", cell->integer, cell->nanos);
    else if (type == SL_TYPE_FLOAT32 || type == SL_TYPE_FLOAT64)
        fprintf(out, "\"%a\"", cell->real);
    else
        print_hex(out, cell->bytes);
}

/* [value, text], or null, or "not captured". */
static void print_cell(const sl_sink *sink, const sl_column_schema *column, const sl_cell *cell) {
    FILE *out = sink->out;
    sl_bytes text = host->cell_text(sink->context, column, cell);
    if ((text.data != NULL) != (cell->state == SL_CELL_VALUE))
        abort();
    if (cell->state != SL_CELL_VALUE) {
        fputs(cell->state == SL_CELL_NULL ? "null" : "\"not captured\"", out);
        return;
    }
    fputs(column->is_array ? "[[" : "[", out);
    if (column->is_array) {
        sl_bytes rest = cell->bytes;
        sl_cell element;
        for (size_t i = 0; host->next_element(column, &rest, &element); i++) {
            fputs(i > 0 ? "," : "", out);
            print_scalar(out, column->type, &element);
        }
    } else {
        print_scalar(out, column->type, cell);
    }
    fputs(column->is_array ? "]," : ",", out);
    print_hex(out, text);
    putc(']', out);
}

static void print_row(const sl_sink *sink, const char *side, const sl_table_schema *table,
                      const sl_cell *row) {
    fprintf(sink->out, ",\"%s\":%s", side, row != NULL ? "[" : "null");
    for (size_t i = 0; row != NULL && i < table->column_count; i++) {
        print_cell(sink, table->columns[i], &row[i]);
        putc(i + 1 < table->column_count ? ',' : ']', sink->out);
    }
}

static void print_change(const sl_sink *sink, const sl_record *record, const sl_typed_rows *rows) {
    fprintf(sink->out,
            "{\"id\":\"%.*s\",\"op\":%" PRId32 ",\"micros\":%" PRId64 ",\"snapshot\":%s,\"key\":",
            (int)record->id.size, record->id.data, record->operation, record->commit_micros,
            boolean(rows->is_snapshot));
    print_hex(sink->out, record->key);
    fputs(",\"table\":", sink->out);
    print_table(sink->out, record->schema->table);
    print_row(sink, "before", record->schema->table, rows->before);
    print_row(sink, "after", record->schema->table, rows->after);
    fputs("}\n", sink->out);
}

static sl_status typed_check(const sl_setup *setup, sl_error *err) {
    const typed_config *config = setup->config;
    if (config->columns_path == NULL)
        return SL_OK;
    FILE *out = fopen(config->columns_path, "we");
    if (out == NULL)
        return host->fail(err, SL_FATAL, "create %s: %s", config->columns_path, strerror(errno));
    fprintf(out, "{\"partial\":%s}\n", boolean(setup->flags & SL_SETUP_PARTIAL_ROWS));
    if (host->table_schema(setup->context, setup->tables.count) != NULL)
        abort();
    for (size_t i = 0; i < setup->tables.count; i++) {
        print_table(out, host->table_schema(setup->context, i));
        putc('\n', out);
    }
    fclose(out);
    return SL_OK;
}

static sl_status typed_open(const sl_setup *setup, sl_sink **sink, sl_error *err) {
    const typed_config *config = setup->config;
    if (typed_check(setup, err) != SL_OK)
        return err->status;
    FILE *out = config->path != NULL ? fopen(config->path, "ae") : NULL;
    if (config->path != NULL && out == NULL)
        return host->fail(err, SL_FATAL, "open %s: %s", config->path, strerror(errno));
    *sink = malloc(sizeof **sink);
    if (*sink == NULL)
        abort();
    **sink = (sl_sink){.config = config, .context = setup->context, .out = out};
    return SL_OK;
}

static uint64_t count_values(const sl_table_schema *table, const sl_cell *row) {
    uint64_t count = 0;
    for (size_t i = 0; row != NULL && i < table->column_count; i++)
        count += row[i].state == SL_CELL_VALUE;
    return count;
}

static sl_status typed_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    const char *refused = sink->config->refuse_table;
    for (size_t i = 0, count = host->batch_count(batch); i < count; i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        const sl_table_schema *table = record.schema->table;
        if (refused != NULL && strcmp(table->name, refused) == 0) {
            if (host->refuse(sink->context, &record, sizeof record, "told to refuse", err) != SL_OK)
                return err->status;
            continue;
        }
        sl_typed_rows rows;
        host->read_rows(sink->context, &record, &rows, sizeof rows);
        sink->changes++;
        sink->values += count_values(table, rows.before) + count_values(table, rows.after);
        if (sink->out != NULL)
            print_change(sink, &record, &rows);
    }
    return SL_OK;
}

static sl_status typed_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    if (commit->last)
        host->log(sink->context, SL_LOG_INFO, "took %" PRIu64 " changes with %" PRIu64 " values",
                  sink->changes, sink->values);
    if (sink->out != NULL && fflush(sink->out) != 0)
        return host->fail(err, SL_RETRY, "write %s: %s", sink->config->path, strerror(errno));
    return SL_OK;
}

static void typed_close(sl_sink *sink) {
    if (sink->out != NULL)
        fclose(sink->out);
    free(sink);
}

static sl_row_request typed_wants_rows(const void *config) {
    return ((const typed_config *)config)->wants;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_major = SL_SINK_ABI_MAJOR,
                                          .name = "typed",
                                          .summary = "Writes down the cells that it gets.",
                                          .options = options,
                                          .option_count = sizeof options / sizeof options[0],
                                          .option_size = sizeof options[0],
                                          .config_size = sizeof(typed_config),
                                          .open = typed_open,
                                          .write = typed_write,
                                          .flush = typed_flush,
                                          .close = typed_close,
                                          .check = typed_check,
                                          .wants_rows = typed_wants_rows};
    if (the_host->size < sizeof *the_host)
        return NULL;
    host = the_host;
    return &plugin;
}
