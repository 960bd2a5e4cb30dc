#include "history/truth.h"

#include "base/timestamp.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct sim_truth {
    const char *path;
    const sim_schema *schema;
    FILE *file;
    sim_buffer line;
};

sim_truth *truth_open(const char *path, const sim_schema *schema) {
    FILE *file = fopen(path, "we");
    if (file == NULL)
        die(EXIT_USAGE, "--truth: create %s: %s", path, strerror(errno));
    sim_truth *truth = allocate(1, sizeof *truth);
    *truth = (sim_truth){.path = path, .schema = schema, .file = file};
    return truth;
}

void truth_close(sim_truth *truth) {
    if (truth == NULL)
        return;
    truth_flush(truth);
    fclose(truth->file);
    buffer_free(&truth->line);
    free(truth);
}

static const char *json_bool(bool value) {
    return value ? "true" : "false";
}

static void append_row(sim_buffer *line, const sim_schema *schema, const sim_row *row,
                       sim_column_set columns, bool exists) {
    if (exists)
        row_append_object(line, schema, row, columns);
    else
        buffer_append_text(line, "null");
}

static void append_types(sim_buffer *line, const sim_schema *schema, const sim_change *change,
                         sim_column_set columns) {
    const sim_table *table = &schema->tables[change->table];
    const sim_layout *layout = layout_of(schema, change->epoch, change->table);
    char separator = '{';
    for (size_t i = 0; i < layout->column_count; i++) {
        size_t position = layout->order[i];
        if ((columns >> position & 1) == 0)
            continue;
        buffer_append_char(line, separator);
        buffer_append(line, buffer_slice(&table->columns[position].member_prefix));
        buffer_append(line, buffer_slice(&layout_type(schema, table, layout, position)->json));
        separator = ',';
    }
    buffer_append_char(line, '}');
}

/* What the record itself may not tell. */
static void append_whole_rows(sim_buffer *line, const sim_schema *schema,
                              const sim_change *change) {
    sim_column_set columns =
        schema->tables[change->table].keys | change_watched_columns(schema, change);
    const sim_row before = change_row_before(change);
    const sim_row after = change_row_after(schema, change);
    buffer_append_text(line, ",\"before\":");
    append_row(line, schema, &before, columns, change->mod_type != MOD_INSERT);
    buffer_append_text(line, ",\"after\":");
    append_row(line, schema, &after, columns, change->mod_type != MOD_DELETE);
    buffer_append_text(line, ",\"column_types\":");
    append_types(line, schema, change, columns);
}

void truth_write(sim_truth *truth, const sim_change *change, size_t mod_index, const char *token) {
    const sim_schema *schema = truth->schema;
    sim_buffer *line = &truth->line;
    line->size = 0;
    /* Padded, so that these times sort as text. */
    buffer_append_text(line, "{\"commit_timestamp\":\"");
    timestamp_append(line, timestamp_at(change->commit_us), (sim_time_style){.padded = true});
    buffer_printf(line, "\",\"table\":\"%s\",\"mod_type\":\"%s\",\"keys\":",
                  table_name_in(schema, change->epoch, change->table), change_mod_type(change));
    change_append_image(line, schema, change, IMAGE_KEYS);
    buffer_append_text(line, ",\"new_values\":");
    change_append_image(line, schema, change, IMAGE_NEW_VALUES);
    buffer_append_text(line, ",\"old_values\":");
    change_append_image(line, schema, change, IMAGE_OLD_VALUES);
    append_whole_rows(line, schema, change);
    buffer_append_text(line, ",\"server_transaction_id\":\"");
    change_append_transaction_id(line, schema, change);
    buffer_append_text(line, "\",\"record_sequence\":\"");
    change_append_record_sequence(line, schema, change);
    buffer_printf(line,
                  "\",\"mod_index\":%zu,\"partition_token\":\"%s\",\"value_capture_type\":\"%s\","
                  "\"transaction_tag\":\"%s\",\"is_system_transaction\":%s,"
                  "\"is_last_record_in_transaction_in_partition\":%s,"
                  "\"number_of_records_in_transaction\":%u,"
                  "\"number_of_partitions_in_transaction\":%u}\n",
                  mod_index, token, change_capture_type(schema, change), change_tag(change),
                  json_bool(change_is_system(change)), json_bool(change->is_last_in_partition),
                  change->records_in_transaction, change->partitions_in_transaction);
    fwrite(line->data, 1, line->size, truth->file);
}

void truth_flush(sim_truth *truth) {
    if (fflush(truth->file) != 0 || ferror(truth->file))
        die(EXIT_FAILURE, "write %s: %s", truth->path, strerror(errno));
}
