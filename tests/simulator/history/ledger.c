/* A double-entry ledger with an outbox. Its balances add up to zero after every transaction. A
 * transfer has one payer, so no part of its changes to balances adds up to zero, only all of them.
 * Values here depend on earlier ones, so this workload stores them. */
#include "history/values.h"
#include "history/workload.h"

#include <inttypes.h>
#include <stdlib.h>

/* The first two hold balances. */
enum { ACCOUNTS, VAULTS, ENTRIES, OUTBOX, BALANCE_TABLE_COUNT = ENTRIES };
enum { MOST_PAYEES = 3, MOST_TRANSACTIONS_PER_COMMIT = 4, MOST_DELETES = 8, MOST_AMOUNT = 100000 };
enum { AGGREGATE_TYPE_COUNT = 3, AGGREGATE_COUNT = 4 * AGGREGATE_TYPE_COUNT };
_Static_assert(MIN_ROWS >= MOST_TRANSACTIONS_PER_COMMIT * (MOST_PAYEES + 1),
               "a commit always finds a holder that it has not changed");

/* A row of Accounts or Vaults. */
typedef struct holder {
    int64_t *balances;    /* One for each version. */
    uint32_t version;     /* 0 until the row is inserted. */
    uint32_t last_commit; /* The number of the commit that last changed the row. */
} holder;

/* One side of a transfer, and so a row of Entries. */
typedef struct leg {
    uint8_t table;
    uint32_t row, transaction;
    int64_t amount;
} leg;

/* A row of Outbox. */
typedef struct event {
    uint32_t aggregate, sequence, transaction;
    int64_t amount;
} event;

typedef struct aggregate {
    uint32_t event_count, last_commit;
} aggregate;

typedef struct ledger {
    sim_workload workload;
    holder *holders[BALANCE_TABLE_COUNT];
    uint32_t holder_count; /* Of each table, with room for those that a large transaction opens. */
    uint32_t rows;         /* The holders in each table that ordinary transfers choose from. */
    leg *entries;
    event *events;
    uint32_t entry_count, event_count;
    uint32_t deleted_events, events_before_commit;
    aggregate aggregates[AGGREGATE_COUNT];
    uint32_t commits, transactions;
} ledger;

static const ledger *ledger_of(const sim_cell *cell) {
    return (const ledger *)cell->schema->workload;
}

static const leg *entry_of(const sim_cell *cell) {
    return &ledger_of(cell)->entries[cell->row];
}

static const event *event_of(const sim_cell *cell) {
    return &ledger_of(cell)->events[cell->row];
}

static void write_amount(sim_buffer *out, int64_t amount) {
    buffer_printf(out, "\"%" PRId64 "\"", amount);
}

static void write_account_balance(sim_buffer *out, sim_cell *cell) {
    write_amount(out, ledger_of(cell)->holders[ACCOUNTS][cell->row].balances[cell->version - 1]);
}

static void write_vault_balance(sim_buffer *out, sim_cell *cell) {
    write_amount(out, ledger_of(cell)->holders[VAULTS][cell->row].balances[cell->version - 1]);
}

static void write_entry_transfer(sim_buffer *out, sim_cell *cell) {
    write_quoted_number(out, entry_of(cell)->transaction);
}

static void write_entry_book(sim_buffer *out, sim_cell *cell) {
    write_quoted_text(out, entry_of(cell)->table == ACCOUNTS ? "accounts" : "vaults");
}

static void write_entry_holder(sim_buffer *out, sim_cell *cell) {
    write_quoted_number(out, (uint64_t)entry_of(cell)->row + 1);
}

static void write_entry_amount(sim_buffer *out, sim_cell *cell) {
    write_amount(out, entry_of(cell)->amount);
}

static const char *aggregate_type(const sim_cell *cell) {
    static const char *const types[AGGREGATE_TYPE_COUNT] = {"customer", "merchant", "branch"};
    return types[event_of(cell)->aggregate % AGGREGATE_TYPE_COUNT];
}

static void write_aggregate_type(sim_buffer *out, sim_cell *cell) {
    write_quoted_text(out, aggregate_type(cell));
}

static void write_aggregate_id(sim_buffer *out, sim_cell *cell) {
    buffer_printf(out, "\"%s-%u\"", aggregate_type(cell),
                  event_of(cell)->aggregate / AGGREGATE_TYPE_COUNT + 1);
}

static void write_event_type(sim_buffer *out, sim_cell *cell) {
    write_quoted_text(out, event_of(cell)->amount > 0 ? "TransferMade" : "StatementSent");
}

/* Both dialects sort these members in this order. */
static void write_payload(sim_buffer *out, sim_cell *cell) {
    const event *row = event_of(cell);
    buffer_printf(out, "\"{\\\"amount\\\":%" PRId64 ",\\\"sequence\\\":%u,\\\"transfer\\\":%u}\"",
                  row->amount, row->sequence, row->transaction);
}

enum { BALANCE_COLUMN = 1 };

static const sim_column_definition account_columns[] = {
    {"AccountId", TYPE_INT64, write_row_number, .key_position = 1, .not_null = true},
    {"Balance", TYPE_INT64, write_account_balance, .not_null = true},
    {"Owner", TYPE_STRING, write_person, .not_null = true},
};

static const sim_column_definition vault_columns[] = {
    {"VaultId", TYPE_INT64, write_row_number, .key_position = 1, .not_null = true},
    {"Balance", TYPE_INT64, write_vault_balance, .not_null = true},
    {"Keeper", TYPE_STRING, write_person, .not_null = true},
};

static const sim_column_definition entry_columns[] = {
    {"EntryId", TYPE_INT64, write_row_number, .key_position = 1, .not_null = true},
    {"TransferId", TYPE_INT64, write_entry_transfer, .not_null = true},
    {"Book", TYPE_STRING, write_entry_book, .not_null = true},
    {"HolderId", TYPE_INT64, write_entry_holder, .not_null = true},
    {"Amount", TYPE_INT64, write_entry_amount, .not_null = true},
};

/* The columns that Debezium's EventRouter expects by default. */
static const sim_column_definition outbox_columns[] = {
    {"id", TYPE_STRING, write_uuid, .key_position = 1, .not_null = true},
    {"aggregatetype", TYPE_STRING, write_aggregate_type, .not_null = true},
    {"aggregateid", TYPE_STRING, write_aggregate_id, .not_null = true},
    {"type", TYPE_STRING, write_event_type, .not_null = true},
    {"payload", TYPE_JSON, .write = write_payload},
};

static const sim_table_definition tables[] = {
    [ACCOUNTS] = {"Accounts", account_columns, COUNT_OF(account_columns),
                  .update_shapes = {COLUMN(BALANCE_COLUMN)}, .update_shape_count = 1},
    [VAULTS] = {"Vaults", vault_columns, COUNT_OF(vault_columns),
                .update_shapes = {COLUMN(BALANCE_COLUMN)}, .update_shape_count = 1},
    [ENTRIES] = {"Entries", entry_columns, .column_count = COUNT_OF(entry_columns)},
    [OUTBOX] = {"Outbox", outbox_columns, .column_count = COUNT_OF(outbox_columns)},
};

typedef struct transaction {
    ledger *owner;
    sim_random *random;
    sim_commit *commit;
    uint8_t tag;
} transaction;

static size_t room_left(const transaction *open) {
    return open->commit->limit - open->commit->count;
}

static void add_change(transaction *open, uint8_t table, uint32_t row, uint8_t mod_type,
                       uint32_t version) {
    open->commit->changes[open->commit->count++] = (sim_change){
        .transaction = open->owner->transactions,
        .row = row,
        .version = version,
        .inserted = 1,
        .table = table,
        .mod_type = mod_type,
        .tag = open->tag,
    };
}

/* A holder that this commit has not changed, with an amount of zero. */
static leg pick_holder(const transaction *open) {
    const ledger *self = open->owner;
    leg side = {.table = random_one_in(open->random, 3) ? VAULTS : ACCOUNTS};
    do
        side.row = random_below(open->random, self->rows);
    while (self->holders[side.table][side.row].last_commit == self->commits);
    return side;
}

static void change_balance(transaction *open, leg side) {
    holder *row = &open->owner->holders[side.table][side.row];
    bool exists = row->version > 0;
    int64_t balance = (exists ? row->balances[row->version - 1] : 0) + side.amount;
    row->balances = array_make_room(row->balances, row->version, sizeof balance);
    row->balances[row->version++] = balance;
    row->last_commit = open->owner->commits;
    add_change(open, side.table, side.row, exists ? MOD_UPDATE : MOD_INSERT, row->version);
}

static void insert_entry(transaction *open, leg side) {
    ledger *self = open->owner;
    side.transaction = self->transactions;
    self->entries = array_make_room(self->entries, self->entry_count, sizeof side);
    self->entries[self->entry_count] = side;
    add_change(open, ENTRIES, self->entry_count++, MOD_INSERT, 1);
}

/* An aggregate gets at most one event in a commit, whose transactions have no order. */
static void insert_event(transaction *open, int64_t amount) {
    ledger *self = open->owner;
    event row = {.transaction = self->transactions, .amount = amount};
    do
        row.aggregate = random_below(open->random, AGGREGATE_COUNT);
    while (self->aggregates[row.aggregate].last_commit == self->commits);
    self->aggregates[row.aggregate].last_commit = self->commits;
    row.sequence = ++self->aggregates[row.aggregate].event_count;
    self->events = array_make_room(self->events, self->event_count, sizeof row);
    self->events[self->event_count] = row;
    add_change(open, OUTBOX, self->event_count++, MOD_INSERT, 1);
}

/* Each leg changes a balance and inserts an entry, and there is one event. */
static size_t transfer_size(size_t payees) {
    return 2 * (payees + 1) + 1;
}

/* The payees of the large transaction are new accounts, since --rows may be too few. */
static void make_transfer(transaction *open, uint32_t payees) {
    open->tag = TAG_TRANSFER;
    int64_t total = 0;
    for (uint32_t i = 0; i < payees; i++) {
        leg payee = open->commit->is_large ? (leg){.table = ACCOUNTS, .row = open->owner->rows + i}
                                           : pick_holder(open);
        payee.amount = 1 + random_below(open->random, MOST_AMOUNT);
        total += payee.amount;
        change_balance(open, payee);
        insert_entry(open, payee);
    }
    leg payer = pick_holder(open);
    payer.amount = -total;
    change_balance(open, payer);
    insert_entry(open, payer);
    insert_event(open, total);
}

static void delete_oldest_events(transaction *open) {
    ledger *self = open->owner;
    uint32_t left = 1 + random_below(open->random, MOST_DELETES);
    while (left-- > 0 && room_left(open) > 0 && self->deleted_events < self->events_before_commit)
        add_change(open, OUTBOX, self->deleted_events++, MOD_DELETE, 1);
}

/* One change that moves no money, where a transfer would pass the commit's limit. It can be to any
 * table, so that the limit is reached whatever the stream watches. */
static void fill_one_change(transaction *open) {
    if (random_one_in(open->random, 3))
        insert_event(open, 0);
    else if (random_one_in(open->random, 2))
        insert_entry(open, pick_holder(open));
    else
        change_balance(open, pick_holder(open));
}

static void plan_transaction(transaction *open) {
    uint32_t payees = 1 + random_below(open->random, MOST_PAYEES);
    if (random_one_in(open->random, 8))
        delete_oldest_events(open);
    else if (transfer_size(payees) <= room_left(open))
        make_transfer(open, payees);
    else if (open->commit->count == 0)
        fill_one_change(open);
}

static void plan_large_transaction(transaction *open) {
    make_transfer(open, (uint32_t)(room_left(open) - transfer_size(0)) / 2);
    if (room_left(open) > 0)
        insert_entry(open, pick_holder(open));
}

static void plan_commit(sim_workload *workload, sim_random *random, sim_commit *commit) {
    ledger *self = (ledger *)workload;
    self->commits++;
    self->events_before_commit = self->event_count;
    size_t planned = 0;
    do {
        transaction open = {.owner = self, .random = random, .commit = commit, .tag = TAG_NONE};
        self->transactions++;
        if (commit->is_large)
            plan_large_transaction(&open);
        else
            plan_transaction(&open);
    } while (commit->count == 0 ||
             (commit->count < commit->limit && ++planned < MOST_TRANSACTIONS_PER_COMMIT &&
              random_one_in(random, 4)));
}

static void release(sim_workload *workload) {
    ledger *self = (ledger *)workload;
    for (size_t table = 0; table < BALANCE_TABLE_COUNT; table++) {
        for (size_t row = 0; row < self->holder_count; row++)
            free(self->holders[table][row].balances);
        free(self->holders[table]);
    }
    free(self->entries);
    free(self->events);
}

sim_workload *ledger_workload_new(const sim_options *options) {
    ledger *self = allocate(1, sizeof *self);
    self->workload = (sim_workload){
        .tables = tables, .table_count = COUNT_OF(tables), .plan = plan_commit, .release = release};
    self->rows = (uint32_t)options->rows;
    self->holder_count = self->rows + (uint32_t)options->large_transaction / 2;
    for (size_t table = 0; table < BALANCE_TABLE_COUNT; table++)
        self->holders[table] = allocate(self->holder_count, sizeof(holder));
    return &self->workload;
}
