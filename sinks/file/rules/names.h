/* Where a file lives below the sink's path. A frozen format. No I/O.
 *
 *     <table>/[<period>/][.]<connector>.<sink>.<task>.<sequence>.<epoch>.<avro|jsonl|parquet>
 *
 * A writer numbers its files in one sequence for all tables, and finishes at most one file under
 * each number. The epoch keeps a writer that has been replaced off its successor's files.
 *
 * A Parquet file in progress ends in ".parquet.staged" while it is an Avro container, and in
 * ".parquet.draft" once that is being converted. So "*.parquet" matches only finished files. */
#pragma once

#include "base/bytes.h"

/* For what the sink keeps beside the tables, none of whose folders starts like this. */
#define OWN_FOLDER "_spanline"
#define WATERMARKS_FOLDER "_watermarks"

#define SEQUENCE_DIGITS 12
#define SEQUENCE_LIMIT UINT64_C(1000000000000)

typedef enum file_type { FILE_AVRO, FILE_JSON, FILE_PARQUET, FILE_TYPE_COUNT } file_type;

typedef struct file_name {
    uint64_t sequence, epoch;
    file_type type;
    bool finished;  /* Else the name starts with a dot. */
    bool is_staged; /* It is to be Parquet, and still holds Avro. Never with `finished`. */
} file_name;

/* Owns: the caller frees each of these four results. */
char *names_directory(sl_bytes table);
char *names_sink(const char *connector, const char *sink);
/* The start of every name that this writer gives, and of no other writer's. */
char *names_prefix(const char *connector, const char *sink, uint32_t task);
char *names_path(const char *directory, const char *prefix, file_name name);

/* False unless `text` is a name that this writer could have given. */
SL_MUST_USE bool names_parse(const char *text, const char *prefix, file_name *name);
/* Whether `text` is like a table's directory, or a period's within it. */
bool names_is_directory(const char *text);

static inline sl_bytes names_parent(const char *path) {
    return (sl_bytes){path, (size_t)(strrchr(path, '/') - path)};
}

const char *names_extension(file_type type);
SL_MUST_USE bool names_parse_extension(sl_bytes text, file_type *type);
