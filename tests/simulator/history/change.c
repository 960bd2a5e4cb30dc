#include "history/change.h"

static sim_row row_of(const sim_change *change) {
    return (sim_row){.number = change->row,
                     .version = change->version,
                     .inserted = change->inserted,
                     .epoch = change->epoch,
                     .unset = change->unset,
                     .table = change->table};
}

uint32_t change_shape(const sim_schema *schema, const sim_change *change) {
    if (change->mod_type != MOD_UPDATE)
        return MAX_UPDATE_SHAPES;
    const sim_row row = row_of(change);
    return row_update_shape(schema, &row);
}

/* May include columns that the table does not have at the time. */
static sim_column_set touched_columns(const sim_schema *schema, const sim_change *change) {
    const sim_table *table = &schema->tables[change->table];
    return change->mod_type == MOD_UPDATE
               ? table->definition->update_shapes[change_shape(schema, change)]
               : table->values;
}

sim_row change_row_before(const sim_change *change) {
    sim_row row = row_of(change);
    if (change->mod_type == MOD_UPDATE)
        row.version--;
    return row;
}

sim_row change_row_after(const sim_schema *schema, const sim_change *change) {
    sim_row row = row_of(change);
    if (row.unset != 0)
        row.unset &= ~touched_columns(schema, change);
    return row;
}

sim_column_set change_watched_columns(const sim_schema *schema, const sim_change *change) {
    return schema->tables[change->table].watched &
           layout_of(schema, change->epoch, change->table)->columns;
}

static sim_column_set written_columns(const sim_schema *schema, const sim_change *change) {
    return touched_columns(schema, change) & change_watched_columns(schema, change);
}

/* The bank's batch job is the one writer that asks to be left out of change streams. */
static bool is_excluded(const sim_options *options, const sim_change *change) {
    static const int by_mod_type[] = {[MOD_DELETE] = EXCLUDE_DELETE,
                                      [MOD_INSERT] = EXCLUDE_INSERT,
                                      [MOD_UPDATE] = EXCLUDE_UPDATE};
    return has_exclusion(options, by_mod_type[change->mod_type]) ||
           (change->tag == TAG_ROW_DELETION_POLICY &&
            has_exclusion(options, EXCLUDE_TTL_DELETES)) ||
           (change->tag == TAG_BATCH && has_exclusion(options, ALLOW_TXN_EXCLUSION));
}

bool change_is_watched(const sim_schema *schema, const sim_change *change) {
    return !is_excluded(schema->options, change) &&
           schema->tables[change->table].watch != WATCH_NOTHING &&
           (change->mod_type != MOD_UPDATE || written_columns(schema, change) != 0);
}

static bool captures_whole_row(const sim_schema *schema, const sim_change *change) {
    int capture = schema->epochs[change->epoch].capture;
    return capture == CAPTURE_NEW_ROW || capture == CAPTURE_NEW_ROW_AND_OLD;
}

static bool captures_old_values(const sim_schema *schema, const sim_change *change) {
    int capture = schema->epochs[change->epoch].capture;
    return capture == CAPTURE_OLD_AND_NEW || capture == CAPTURE_NEW_ROW_AND_OLD;
}

static sim_column_set captured_columns(const sim_schema *schema, const sim_change *change) {
    return captures_whole_row(schema, change) ? change_watched_columns(schema, change)
                                              : written_columns(schema, change);
}

sim_column_set change_listed_columns(const sim_schema *schema, const sim_change *change) {
    const sim_table *table = &schema->tables[change->table];
    sim_column_set listed = table->keys | captured_columns(schema, change);
    for (uint32_t shape = 0; shape < MAX_UPDATE_SHAPES; shape++) {
        if ((change->record_shapes >> shape & 1) != 0)
            listed |=
                table->definition->update_shapes[shape] & change_watched_columns(schema, change);
    }
    return listed;
}

sim_column_set change_image_columns(const sim_schema *schema, const sim_change *change,
                                    sim_image image) {
    sim_column_set keys = schema->tables[change->table].keys;
    if (image == IMAGE_KEYS)
        return keys;
    if (image == IMAGE_NEW_VALUES)
        return change->mod_type == MOD_DELETE ? 0 : captured_columns(schema, change);
    if (change->mod_type == MOD_INSERT || !captures_old_values(schema, change))
        return 0;
    return written_columns(schema, change);
}

sim_row change_image_row(const sim_schema *schema, const sim_change *change, sim_image image) {
    return image == IMAGE_OLD_VALUES ? change_row_before(change) : change_row_after(schema, change);
}

void change_append_image(sim_buffer *out, const sim_schema *schema, const sim_change *change,
                         sim_image image) {
    const sim_row row = change_image_row(schema, change, image);
    row_append_object(out, schema, &row, change_image_columns(schema, change, image));
}

/* Base64 of a decimal number, as in captured records. The hash keeps ids out of commit order, and
 * is one-to-one for a given seed. */
void change_append_transaction_id(sim_buffer *out, const sim_schema *schema,
                                  const sim_change *change) {
    char room[32];
    sim_buffer digits = {.data = room, .capacity = sizeof room}; /* 20 digits never outgrow it. */
    buffer_append_decimal(&digits,
                          random_hash(~(uint64_t)schema->options->seed, change->transaction));
    buffer_append_base64(out, buffer_slice(&digits));
}

/* With mutable key ranges, the first part orders the transactions of one commit timestamp, after
 * the partition's own records, where it is zero. */
void change_append_record_sequence(sim_buffer *out, const sim_schema *schema,
                                   const sim_change *change) {
    if (is_mutable(schema->options))
        buffer_printf(out, "%08x%08x-%08x", (uint32_t)random_hash(1, (uint64_t)change->commit_us),
                      change->transaction + 1, change->record_sequence);
    else
        buffer_append_digits(out, change->record_sequence, 8);
}

const char *change_capture_type(const sim_schema *schema, const sim_change *change) {
    return capture_name(schema->epochs[change->epoch].capture);
}

const char *change_mod_type(const sim_change *change) {
    static const char *const names[] = {
        [MOD_DELETE] = "DELETE", [MOD_INSERT] = "INSERT", [MOD_UPDATE] = "UPDATE"};
    return names[change->mod_type];
}

const char *change_tag(const sim_change *change) {
    static const char *const tags[] = {[TAG_NONE] = "",
                                       [TAG_TRANSFER] = "app=teller,action=transfer",
                                       [TAG_BATCH] = "app=ledger,action=close-day",
                                       [TAG_ROW_DELETION_POLICY] = "RowDeletionPolicy"};
    return tags[change->tag];
}
