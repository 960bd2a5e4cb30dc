/* The schema through time. An epoch is the span between two DDL statements. */
#ifndef SIM_HISTORY_EPOCHS_H
#define SIM_HISTORY_EPOCHS_H

#include "history/schema.h"

/* A table in one epoch. Columns go by their position in the table's definition. */
typedef struct sim_layout {
    bool exists, is_renamed;
    uint32_t created;            /* The epoch that created the table. */
    uint32_t added[MAX_COLUMNS]; /* The epoch that last added each column. */
    sim_column_set columns;
    sim_column_set as_bytes;    /* STRING columns that are BYTES for now. */
    uint8_t order[MAX_COLUMNS]; /* By ordinal position, from 0. */
    size_t column_count;
} sim_layout;

struct sim_epoch {
    int64_t since_us;
    int capture;
    sim_layout layouts[MAX_TABLES];
};

typedef enum sim_ddl_action {
    DDL_CREATE_TABLE,
    DDL_DROP_TABLE,
    DDL_ADD_COLUMN,
    DDL_DROP_COLUMN,
    DDL_RETYPE_COLUMN, /* From STRING to BYTES, or back. */
} sim_ddl_action;

typedef struct sim_ddl {
    sim_ddl_action action;
    uint8_t table, column;
} sim_ddl;

/* Gives the schema epoch 0, which has always been. Owns: schema_free releases the epochs. */
void epochs_init(sim_schema *schema);
/* Each starts an epoch, no earlier than the last one, and may move all of them in memory. */
void epochs_apply(sim_schema *schema, const sim_ddl *ddl, int64_t at_us);
void epochs_set_capture(sim_schema *schema, int capture, int64_t at_us);
void epochs_rename(sim_schema *schema, int64_t at_us);

uint32_t epoch_at(const sim_schema *schema, int64_t time_us);

static inline const sim_layout *layout_of(const sim_schema *schema, uint32_t epoch, size_t table) {
    return &schema->epochs[epoch].layouts[table];
}

static inline const char *layout_name(const sim_table *table, const sim_layout *layout) {
    return layout->is_renamed ? table->new_name : table->name;
}

static inline const char *table_name_in(const sim_schema *schema, uint32_t epoch, size_t table) {
    return layout_name(&schema->tables[table], layout_of(schema, epoch, table));
}

/* The columns that DDL has added after `epoch`. */
sim_column_set layout_added_since(const sim_layout *layout, uint32_t epoch);
const sim_column_type *layout_type(const sim_schema *schema, const sim_table *table,
                                   const sim_layout *layout, size_t position);

#endif
