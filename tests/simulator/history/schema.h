/* Tables, as a workload defines them and as one dialect spells them. */
#ifndef SIM_HISTORY_SCHEMA_H
#define SIM_HISTORY_SCHEMA_H

#include "base/random.h"
#include "options.h"

/* google.spanner.v1.TypeCode. */
typedef enum sim_type {
    TYPE_BOOL = 1,
    TYPE_INT64 = 2,
    TYPE_FLOAT64 = 3,
    TYPE_TIMESTAMP = 4,
    TYPE_DATE = 5,
    TYPE_STRING = 6,
    TYPE_BYTES = 7,
    TYPE_ARRAY = 8,
    TYPE_STRUCT = 9,
    TYPE_NUMERIC = 10,
    TYPE_JSON = 11,
    TYPE_PROTO = 13,
    TYPE_ENUM = 14,
    TYPE_FLOAT32 = 15,
    TYPE_INTERVAL = 16,
    TYPE_UUID = 17,
    TYPE_TOKENLIST, /* Has no code, since its values are never sent. */
} sim_type;

enum { MAX_TABLES = 6, MAX_UPDATE_SHAPES = 4 };

/* A set of a table's columns, one bit for each position. */
__extension__ typedef unsigned __int128 sim_column_set;
_Static_assert(MAX_COLUMNS <= 8 * sizeof(sim_column_set), "a set has a bit for each column");
#define COLUMN(position) ((sim_column_set)1 << (position))

typedef struct sim_schema sim_schema;
typedef struct sim_epoch sim_epoch;
typedef struct sim_store sim_store;
typedef struct sim_workload sim_workload;
typedef struct sim_column_definition sim_column_definition;

/* All that a cell's value may depend on. Values are computed when needed, but for the ledger's. */
typedef struct sim_cell {
    const sim_schema *schema;
    const sim_column_definition *column;
    uint32_t row;
    uint32_t version;  /* Of the row, at the write that set the cell. */
    sim_random random; /* Seeded by the row, the column and the write that set it. */
} sim_cell;

struct sim_column_definition {
    const char *name;
    sim_type type;
    /* Appends the value as a change record spells it in JSON. Keys must differ from row to row. */
    void (*write)(sim_buffer *out, sim_cell *cell);
    uint8_t key_position; /* From 1; 0 for a column outside the primary key. */
    bool is_array, not_null, is_descending, is_generated, is_commit_timestamp;
    bool comes_later; /* Only DDL adds it. */
};

typedef struct sim_table_definition {
    const char *name; /* "schema.Table" outside the default schema. */
    const sim_column_definition *columns;
    size_t column_count;
    sim_column_set update_shapes[MAX_UPDATE_SHAPES]; /* An UPDATE writes one of these sets. */
    uint32_t update_shape_count;
    bool comes_later, is_postgresql_only;
} sim_table_definition;

typedef struct sim_column_type {
    sim_type code;     /* Of the elements, in an array. */
    bool is_annotated; /* As PostgreSQL's numeric and jsonb are. */
    const char *proto_name;
    sim_buffer json; /* As in a record's column_types. */
    sim_buffer sql;  /* As in INFORMATION_SCHEMA. */
} sim_column_type;

typedef struct sim_column {
    const sim_column_definition *definition;
    char *name;
    sim_buffer member_prefix; /* The name, quoted, and a colon. */
    sim_column_type type;     /* As defined. layout_type gives the one that holds in an epoch. */
} sim_column;

typedef enum sim_watch { WATCH_NOTHING, WATCH_LISTED_COLUMNS, WATCH_ALL_COLUMNS } sim_watch;

/* All the columns that a table ever has. Its layouts say which of them it has when. */
typedef struct sim_table {
    const sim_table_definition *definition;
    char *name, *new_name; /* The second is NULL unless --rename gives it one. */
    sim_column columns[MAX_COLUMNS];
    size_t column_count;
    uint8_t member_order[MAX_COLUMNS]; /* Positions, in the order of a JSON object's members. */
    uint8_t key_order[MAX_COLUMNS];    /* Positions, in the order of the key's parts. */
    size_t key_count;
    sim_column_set keys, values, updatable; /* Generated columns are in none. */
    sim_watch watch;
    sim_column_set watched; /* Of `values`. A watched table's keys are always in its records. */
    sim_column_set granted; /* Those that sessions may select, and so see in the catalogue. */
} sim_table;

struct sim_schema {
    const sim_options *options;
    const sim_store *store;       /* For values that depend on when they were written. */
    const sim_workload *workload; /* For values that depend on earlier ones. */
    char *stream_name;
    sim_table *tables;
    size_t table_count;
    sim_epoch *epochs; /* See epochs.h. */
    uint32_t epoch_count;
    sim_column_type bytes_type;
    sim_slice comma, colon; /* JSON punctuation, with or without a space. */
    size_t filler_bytes;    /* What the uniform workload adds to a row to reach --record-size. */
};

/* Owns: borrows both pointers. The caller releases `schema` with schema_free. */
void schema_init(sim_schema *schema, const sim_options *options,
                 const sim_table_definition *definitions, size_t count);
void schema_free(sim_schema *schema);

/* The name of a TypeCode. */
const char *schema_type_name(uint64_t code);
/* NULL but for PROTO and ENUM. */
const char *schema_proto_name(sim_type type);

/* Each gives a position, or -1. Names match in any letter case. */
int schema_find_table(const sim_schema *schema, sim_slice name);
int table_find_column(const sim_table *table, sim_slice name);

/* The order of JSON members: by bytes in GoogleSQL, by length first in PostgreSQL's JSONB. */
int schema_compare_members(const sim_schema *schema, const char *left, const char *right);

/* Appends JSON that has no comma or colon inside a string, with the schema's spacing. */
void schema_append_spaced(const sim_schema *schema, sim_buffer *out, const char *json);

#endif
