/* The benchmark's workload: every transaction inserts new rows, as one record of about the
 * same size. */
#include "history/values.h"
#include "history/workload.h"

#include <stdio.h>

static void write_customer(sim_buffer *out, sim_cell *cell) {
    write_quoted_number(out, 1 + random_below(&cell->random, 5000000));
}

static void write_filler(sim_buffer *out, sim_cell *cell) {
    write_words(out, &cell->random, cell->schema->filler_bytes);
}

static const sim_column_definition order_columns[ORDER_COLUMNS] = {
    {"OrderId", TYPE_INT64, write_row_number, .key_position = 1, .not_null = true},
    {"CustomerId", TYPE_INT64, write_customer, .not_null = true},
    {"Email", TYPE_STRING, .write = write_email},
    {"Status", TYPE_STRING, write_status, .not_null = true},
    {"Total", TYPE_NUMERIC, write_money, .not_null = true},
    {"Currency", TYPE_STRING, write_currency, .not_null = true},
    {"Discount", TYPE_FLOAT64, .write = write_ratio},
    {"IsPaid", TYPE_BOOL, write_mostly_true, .not_null = true},
    {"PlacedAt", TYPE_TIMESTAMP, write_recent_time, .not_null = true},
    {"Note", TYPE_STRING, .write = write_filler},
};

/* Further columns repeat these, with their ordinal position after the name. */
static const sim_column_definition extra_columns[] = {
    {"Contact", TYPE_STRING, .write = write_person},
    {"Reference", TYPE_INT64, .write = write_customer},
    {"Amount", TYPE_NUMERIC, .write = write_money},
    {"Stage", TYPE_STRING, .write = write_status},
    {"SeenAt", TYPE_TIMESTAMP, .write = write_recent_time},
    {"IsChecked", TYPE_BOOL, .write = write_mostly_true},
    {"Share", TYPE_FLOAT64, .write = write_ratio},
    {"DueOn", TYPE_DATE, .write = write_recent_date},
    {"Remark", TYPE_STRING, .write = write_optional_note},
};

typedef struct uniform {
    sim_workload workload;
    sim_table_definition orders;
    sim_column_definition columns[MAX_COLUMNS];
    char extra_names[MAX_COLUMNS][32];
    uint32_t rows_per_record;
    uint32_t rows;
} uniform;

/* An ordinary transaction never crosses a multiple of its size, since only the rows between two
 * share a partition. */
static void plan_commit(sim_workload *workload, sim_random *random, sim_commit *commit) {
    (void)random;
    uniform *self = (uniform *)workload;
    uint32_t transaction = self->rows;
    do
        commit->changes[commit->count++] =
            (sim_change){.transaction = transaction, .row = self->rows++, .mod_type = MOD_INSERT};
    while ((commit->is_large || self->rows % self->rows_per_record != 0) &&
           commit->count < commit->limit);
}

static void define_orders(uniform *self, size_t column_count) {
    memcpy(self->columns, order_columns, sizeof order_columns);
    for (size_t i = ORDER_COLUMNS; i < column_count; i++) {
        sim_column_definition *column = &self->columns[i];
        *column = extra_columns[(i - ORDER_COLUMNS) % COUNT_OF(extra_columns)];
        snprintf(self->extra_names[i], sizeof self->extra_names[i], "%s%zu", column->name, i + 1);
        column->name = self->extra_names[i];
    }
    self->orders = (sim_table_definition){
        .name = "Orders", .columns = self->columns, .column_count = column_count};
}

sim_workload *uniform_workload_new(const sim_options *options) {
    uniform *self = allocate(1, sizeof *self);
    define_orders(self, (size_t)options->columns);
    self->rows_per_record = (uint32_t)options->rows_per_record;
    self->workload = (sim_workload){.tables = &self->orders, .table_count = 1, .plan = plan_commit};
    return &self->workload;
}
