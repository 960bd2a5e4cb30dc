#include "history/epochs.h"

static void add_column(sim_layout *layout, size_t position, uint32_t epoch) {
    layout->columns |= COLUMN(position);
    layout->added[position] = epoch;
    layout->order[layout->column_count++] = (uint8_t)position;
}

static void drop_column(sim_layout *layout, size_t position) {
    size_t kept = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        if (layout->order[i] != position)
            layout->order[kept++] = layout->order[i];
    }
    layout->column_count = kept;
    layout->columns &= ~COLUMN(position);
}

static void create_table(sim_layout *layout, const sim_table_definition *table, uint32_t epoch) {
    *layout = (sim_layout){.exists = true, .created = epoch};
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].comes_later)
            add_column(layout, i, epoch);
    }
}

void epochs_init(sim_schema *schema) {
    schema->epochs = allocate(1, sizeof *schema->epochs);
    schema->epoch_count = 1;
    *schema->epochs = (sim_epoch){.since_us = INT64_MIN, .capture = schema->options->capture};
    for (size_t i = 0; i < schema->table_count; i++) {
        const sim_table_definition *table = schema->tables[i].definition;
        if (!table->comes_later && (!table->is_postgresql_only || is_postgresql(schema->options)))
            create_table(&schema->epochs->layouts[i], table, 0);
    }
}

static sim_epoch *start_epoch(sim_schema *schema, int64_t at_us) {
    schema->epochs = array_make_room(schema->epochs, schema->epoch_count, sizeof *schema->epochs);
    sim_epoch *epoch = &schema->epochs[schema->epoch_count++];
    *epoch = epoch[-1];
    epoch->since_us = at_us;
    return epoch;
}

void epochs_apply(sim_schema *schema, const sim_ddl *ddl, int64_t at_us) {
    uint32_t epoch = schema->epoch_count;
    sim_layout *layout = &start_epoch(schema, at_us)->layouts[ddl->table];
    switch (ddl->action) {
    case DDL_CREATE_TABLE:
        create_table(layout, schema->tables[ddl->table].definition, epoch);
        break;
    case DDL_DROP_TABLE:
        *layout = (sim_layout){.exists = false};
        break;
    case DDL_ADD_COLUMN:
        add_column(layout, ddl->column, epoch);
        break;
    case DDL_DROP_COLUMN:
        drop_column(layout, ddl->column);
        break;
    case DDL_RETYPE_COLUMN:
        layout->as_bytes ^= COLUMN(ddl->column);
        break;
    }
}

void epochs_set_capture(sim_schema *schema, int capture, int64_t at_us) {
    start_epoch(schema, at_us)->capture = capture;
}

void epochs_rename(sim_schema *schema, int64_t at_us) {
    sim_epoch *epoch = start_epoch(schema, at_us);
    for (size_t i = 0; i < schema->table_count; i++)
        epoch->layouts[i].is_renamed = schema->tables[i].new_name != NULL;
}

uint32_t epoch_at(const sim_schema *schema, int64_t time_us) {
    uint32_t low = 0;
    for (uint32_t high = schema->epoch_count - 1; low < high;) {
        uint32_t middle = (low + high + 1) / 2;
        if (schema->epochs[middle].since_us <= time_us)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

sim_column_set layout_added_since(const sim_layout *layout, uint32_t epoch) {
    sim_column_set added = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        if (layout->added[layout->order[i]] > epoch)
            added |= COLUMN(layout->order[i]);
    }
    return added;
}

const sim_column_type *layout_type(const sim_schema *schema, const sim_table *table,
                                   const sim_layout *layout, size_t position) {
    return (layout->as_bytes >> position & 1) != 0 ? &schema->bytes_type
                                                   : &table->columns[position].type;
}
