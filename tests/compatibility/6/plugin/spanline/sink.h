/* The interface between a spanline worker (the host) and a sink plugin.
 *
 * A plugin is a shared object named <type>.so that exports sl_sink_entry and links nothing of the
 * host. Within one major version, structs grow only at their end, and those that can grow travel
 * with their size. Memory is freed by the side that allocated it.
 *
 * The life of a sink:
 *
 *     open  flush [publish]  { write... flush [publish] }...  close
 *
 * The host owns retries. After any call fails, it calls close and nothing else; on SL_RETRY it
 * backs off, opens the sink again and replays everything since the last commit.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef SPANLINE_SINK_H
#define SPANLINE_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SL_SINK_ABI_MAJOR 1u

#define SL_EXPORT __attribute__((visibility("default")))
#define SL_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(printf, format_index, first_argument)))

/* Borrowed bytes, not NUL-terminated. */
typedef struct sl_bytes {
    const char *data;
    size_t size;
} sl_bytes;

/* Errors ---------------------------------------------------------------------------------------*/

/* Constants are enums, but their types are not: an enum's width is the compiler's choice. */
typedef int32_t sl_status;
enum {
    SL_OK = 0,
    SL_RETRY = 1, /* May pass by itself: a full disk, a server that is down. */
    SL_FATAL = 2, /* Needs the operator. The connector stops and keeps its position. */
};

/* Lives on the caller's stack, so reporting a failure cannot fail. Never grows. */
typedef struct sl_error {
    sl_status status;
    char message[2044]; /* What failed, where, and what to do. Never a secret. */
} sl_error;

typedef int32_t sl_log_level;
enum { SL_LOG_ERROR = 0, SL_LOG_WARN = 1, SL_LOG_INFO = 2, SL_LOG_DEBUG = 3 };

/* Options --------------------------------------------------------------------------------------*/

typedef struct sl_strings {
    const char *const *items;
    size_t count;
} sl_strings;

/* Each type names the C type of the member that receives the value. */
typedef int32_t sl_option_type;
enum {
    SL_OPTION_STRING = 0,   /* const char *; NULL if not set */
    SL_OPTION_PATH = 1,     /* const char *; a local file or directory, never empty */
    SL_OPTION_BOOL = 2,     /* bool */
    SL_OPTION_INTEGER = 3,  /* int64_t */
    SL_OPTION_BYTES = 4,    /* int64_t, from "128MiB" */
    SL_OPTION_DURATION = 5, /* int64_t milliseconds, from "5m" */
    SL_OPTION_CHOICE = 6,   /* int32_t index into choices; -1 if not set */
    SL_OPTION_LIST = 7,     /* sl_strings */
    SL_OPTION_CHOICES = 8,  /* uint32_t with one bit for each listed choice */
};

enum {
    SL_OPTION_REQUIRED = 1u << 0,
    SL_OPTION_SECRET = 1u << 1, /* The host never prints the value. */
    SL_OPTION_PAIRS = 1u << 2,  /* A list of "name=value", which may also be written as a block. */
    /* A server's address. Where the admin API changes one, the sink's secrets must be sent anew. */
    SL_OPTION_ADDRESS = 1u << 3,
    /* One that gets the worker's Google tokens. The host puts it to permit_endpoint. */
    SL_OPTION_GOOGLE_ENDPOINT = 1u << 4,
    SL_OPTION_OR_BUCKET = 1u << 5, /* An SL_OPTION_PATH that may also be gs://bucket/prefix. */
};

/* One row drives parsing, validation and the reference. Defaults and limits are spelled as a user
 * would spell them. */
typedef struct sl_option {
    const char *name;
    sl_option_type type;
    uint32_t flags;
    size_t offset; /* Of the member in the config struct. */
    const char *fallback;
    const char *min, *max;
    const char *const *choices; /* Ends with NULL. */
    const char *help;
} sl_option;

/* Typed rows -----------------------------------------------------------------------------------*/

/* Spanner's types. Each names the member of sl_cell that has its value. More may be added, and
 * those have `bytes` of UTF-8 text. */
typedef int32_t sl_type_code;
enum {
    SL_TYPE_UNKNOWN = 0,    /* bytes: JSON as Spanner sent it, of a type newer than the host */
    SL_TYPE_BOOL = 1,       /* boolean */
    SL_TYPE_INT64 = 2,      /* integer */
    SL_TYPE_FLOAT32 = 3,    /* real, widened exactly */
    SL_TYPE_FLOAT64 = 4,    /* real */
    SL_TYPE_NUMERIC = 5,    /* bytes: such as -12.5, with no exponent and no spare zeros */
    SL_TYPE_PG_NUMERIC = 6, /* bytes: as Spanner spells it, of any length, or NaN */
    SL_TYPE_STRING = 7,     /* bytes: UTF-8 text, which may hold NUL. An INTERVAL is one too */
    SL_TYPE_BYTES = 8,      /* bytes */
    SL_TYPE_JSON = 9,       /* bytes: the document's text */
    SL_TYPE_DATE = 10,      /* integer: days since 1970-01-01 */
    SL_TYPE_TIMESTAMP = 11, /* integer: seconds since the Unix epoch; and nanos */
    SL_TYPE_UUID = 12,      /* bytes: its 36 characters */
    SL_TYPE_PROTO = 13,     /* bytes: the serialized message */
    SL_TYPE_ENUM = 14,      /* integer */
    SL_TYPE_STRUCT = 15,    /* bytes: a JSON object. Only a query gives these */
};

/* As the sink gets it: a mask may have made it a STRING, or nullable. Its texts end with NUL. */
typedef struct sl_column_schema {
    uint32_t size;
    const char *name;      /* Any UTF-8 text. */
    sl_type_code type;     /* An array's is that of its elements. */
    bool is_array;         /* Then a cell's `bytes` are for the host's next_element. */
    const char *type_name; /* For messages, such as "ARRAY<INT64>". */
    /* False if it was NOT NULL when the host last read the catalogue. The stream does not tell when
     * that changes, so a cell can still be NULL. */
    bool is_nullable;
    uint32_t key_place; /* In the primary key, from 1; 0 for other columns. */
} sl_column_schema;

/* A table's columns at one time, without those that the sink's filters leave out. A change that was
 * made under other columns has a schema at another address, and in a backlog the old and the new
 * can alternate. Valid until close, or check, returns. */
typedef struct sl_table_schema {
    uint32_t size;
    const char *name;
    const sl_column_schema *const *columns; /* In the table's order. */
    size_t column_count;
    /* Indexes into `columns`, in the primary key's order; in theirs, if the catalogue lacks the
     * table, as when it has been dropped. */
    const uint32_t *key;
    size_t key_count; /* 0 for a table that can have only one row. */
} sl_table_schema;

typedef int32_t sl_cell_state;
enum {
    SL_CELL_VALUE = 0,
    SL_CELL_NULL = 1,
    /* The row has a value, or a NULL, that the change does not tell. Never a key's. */
    SL_CELL_NOT_CAPTURED = 2,
};

/* Never grows. */
typedef struct sl_cell {
    sl_cell_state state;
    int32_t nanos;        /* 0 to 999,999,999, to be added to a TIMESTAMP's seconds. */
    __extension__ union { /* C99 lacks unnamed unions. */
        bool boolean;
        int64_t integer;
        double real;
        sl_bytes bytes; /* Its data is never NULL. It lies in the record's value. */
    };
} sl_cell;

typedef struct sl_typed_rows {
    /* A cell for each column. An INSERT has no `before`, and a DELETE no `after`. */
    const sl_cell *before, *after;
    /* It is an INSERT that a snapshot or backfill has read, and the sink may have the row. */
    bool is_snapshot;
} sl_typed_rows;

/* Which rows a plugin asks for, in place of a format and an encoding. */
typedef int32_t sl_row_request;
enum {
    SL_WANTS_ENCODED = 0, /* None: the user chooses a format. */
    SL_WANTS_BOTH_ROWS = 1,
    /* All that a mirror needs, which costs less and also comes from a NEW_ROW stream. An UPDATE has
     * no `before`, and that of a DELETE has only the key. */
    SL_WANTS_NEW_ROWS = 2,
};

/* Records --------------------------------------------------------------------------------------*/

typedef int32_t sl_operation;
enum { SL_INSERT = 0, SL_UPDATE = 1, SL_DELETE = 2 };

typedef int32_t sl_encoding;
enum {
    SL_ENCODING_AVRO = 0, /* A bare datum, with no framing. */
    SL_ENCODING_JSON = 1, /* One object on one line, with no line end. */
};

/* Valid, at one address, until the sink is closed. */
typedef struct sl_schema {
    uint32_t size;
    sl_bytes name;                /* The Avro full name. */
    sl_bytes json;                /* The whole schema, with its logical types and defaults. */
    uint64_t fingerprint;         /* CRC-64-AVRO of the canonical form. */
    const sl_table_schema *table; /* NULL without SL_SETUP_TYPED_ROWS. */
} sl_schema;

typedef struct sl_record {
    sl_bytes table;       /* Any UTF-8 text. Valid until the sink is closed. */
    uint32_t table_index; /* Small, and stands for this table until the sink is closed. */
    sl_operation operation;
    int64_t commit_micros; /* Since the Unix epoch. */
    sl_bytes id;           /* The same on every replay; sorts in each row's order of changes. */
    sl_bytes key;          /* The primary key as canonical JSON. */
    sl_bytes value;        /* In the sink's format and encoding. NULL data is a tombstone. */
    const sl_schema *schema;
    /* For a format with a message key of its own, that key in the sink's encoding, and its schema.
     * Otherwise NULL data and NULL, and `key` serves. */
    sl_bytes format_key;
    const sl_schema *key_schema;

    /* With SL_SETUP_COMMIT_ORDER: the id of the change's transaction, this record's index in it
     * from 0, and how many records of it this sink is given. A row that was read from its table has
     * no transaction, and then all three are zero. */
    sl_bytes transaction;
    uint64_t transaction_index, transaction_count;

    /* With SL_SETUP_EVENTS: what names the event's topic, which is any UTF-8 text that a user has
     * stored; and its headers, for the host's next_header. */
    sl_bytes route, headers;

    /* For SL_SINK_TAKES_STAMPS: it is no change, but tells the consumers of its table a watermark.
     * It has no key, and goes to every partition. */
    bool is_stamp;
} sl_record;

/* Records in delivery order. Owned by the host. */
typedef struct sl_batch sl_batch;

/* Commits --------------------------------------------------------------------------------------*/

typedef int32_t sl_delivery;
enum {
    /* flush makes the records durable, and then the host saves its position. */
    SL_AT_LEAST_ONCE = 0,
    /* Exactly once. flush makes the records durable but not visible, and describes them in a note.
     * The host saves the note and its position atomically, then calls publish. open gets the last
     * saved note back: the sink must keep what it covers, and discard what was written later. */
    SL_STAGED = 1,
    /* Exactly once. flush commits the host's checkpoint entries in one transaction with the
     * records. open fences earlier writers, then gives the entries back through restore. */
    SL_TRANSACTIONAL = 2,
};

#define SL_NOTE_MAX_BYTES (16u << 20)

/* Part of the host's checkpoint. A key is UTF-8 text; a value is opaque. Never grows. */
typedef struct sl_entry {
    sl_bytes key;
    sl_bytes value; /* NULL data deletes the key. */
} sl_entry;

typedef struct sl_commit {
    uint32_t size;
    bool last; /* close follows: finish whatever is still open. */
    /* SL_TRANSACTIONAL: the entries that changed since the last commit, each key once. None means
     * that no record was written either. Borrowed until flush returns. */
    const sl_entry *entries;
    size_t entry_count;
    /* SL_STAGED: set by every flush, and never empty. Borrowed until the next call on the sink. */
    sl_bytes note;
    /* This commit and earlier ones cover all of this task's records whose commit_micros is lower.
     * 0 if that is not known. Only a rewind lowers it. */
    int64_t complete_micros;
    /* What consumers may be told: with this commit, all the tasks together have committed every
     * change up to and including this time. 0 while there is nothing to tell, as during a
     * snapshot. Only a rewind lowers it otherwise, once the position is saved, which for
     * SL_AT_LEAST_ONCE is by the next flush. */
    int64_t watermark_micros;
} sl_commit;

/* The host -------------------------------------------------------------------------------------*/

/* An OAuth access token for Google Cloud, with the scope cloud-platform. Its texts end with NUL. */
typedef struct sl_token {
    char access_token[12292]; /* A secret. */
    char principal[256];      /* The account's email address; empty if it is not known. */
    char quota_project[132];  /* For the header x-goog-user-project; empty if there is none. */
    int64_t expires_ms;       /* Since the Unix epoch. */
} sl_token;

/* The host's side of one sink. Valid until close, or check, returns. */
typedef struct sl_context sl_context;

/* What a configuration that came through the admin API may reach. */
typedef struct sl_policy sl_policy;

enum {
    /* This writer sends past changes, which arrive after newer ones, and the user has not forced
     * that. Where they could replace the newer ones for good, check, open and write must fail. */
    SL_SETUP_KEEP_NEWER = 1u << 0,

    /* The format's traits. Go by these, not by its name, so that a new format works too. */
    SL_SETUP_FIXED_SCHEMA = 1u << 1,       /* All tables share one schema, which never changes. */
    SL_SETUP_TABLE_KEYS = 1u << 2,         /* A record's key stands for its table, not for a row. */
    SL_SETUP_EXPECTS_TOMBSTONES = 1u << 3, /* Its consumers expect one after each delete. */
    SL_SETUP_REFUSES_TOMBSTONES = 1u << 4, /* Its consumers cannot decode one. */
    /* Its records are an application's own events. `format_key` and `value` are sent as they are,
     * whatever the encoding, and either may have NULL data. So are `headers`, in place of the
     * sink's own. */
    SL_SETUP_EVENTS = 1u << 5,

    /* Changes come in the order of their ids, and flush is called only between transactions. */
    SL_SETUP_COMMIT_ORDER = 1u << 6,
    SL_SETUP_NO_WATERMARK = 1u << 7, /* As for a query: watermark_micros is always 0. */

    /* For SL_SINK_WRITES_PARQUET: the user's encoding is "parquet". The records are still Avro. */
    SL_SETUP_PARQUET = 1u << 8,
    /* The plugin has asked for typed rows. A record's `value` is only for the host's read_rows. */
    SL_SETUP_TYPED_ROWS = 1u << 9,
    /* The user has accepted parts of rows, so that any cell but a key's may be not captured.
     * Otherwise that is so only in a DELETE, for a column that Spanner is still adding, and for one
     * that an INSERT did not set, which Spanner may leave out. */
    SL_SETUP_PARTIAL_ROWS = 1u << 10,
};

/* It and all that it points to are valid until close, or check, returns. */
typedef struct sl_setup {
    uint32_t size;
    sl_context *context;
    const void *config; /* The plugin's config struct, filled from its options. */
    sl_encoding encoding;
    /* Together these name the writer, and stay the same across restarts. Each is 1 to 80 bytes of
     * UTF-8 text. `sink` has a dot only in a replay, and where dead letters are sent again. */
    const char *worker, *connector, *sink;
    uint32_t task;
    /* Higher at every open of this writer, for as long as its state survives. It was saved before
     * the note was read, so no writer of a lower epoch can commit any more. */
    uint64_t epoch;
    /* SL_STAGED: the last saved note. One is saved before the first write, so output without a note
     * means that the host's state was lost, and open must refuse. */
    sl_bytes note;
    /* For check, open and read_back: the tables that the sink would get now. Empty if they are not
     * known. Records of other tables can come too. For read_delivered: those that it must read. */
    sl_strings tables;
    const char *format; /* The sink's `format`, such as "mod". More may be added. */
    /* NULL for a configuration from the worker's own file. Otherwise validate must refuse whatever
     * loads or runs code, and ask the host about each file or server that an option only hints at.
     */
    const sl_policy *policy;
    /* The writer moves between the processes of a cluster, and `worker` is their group. The host
     * sees to it that only one goes on, so being fenced is a reason for SL_RETRY. */
    bool is_clustered;
    /* NULL unless this writer sends a past interval again, beside the live one. Then it is the
     * replay's name, of letters, digits, `-` and `_`, and `sink` is not the live writer's. */
    const char *replay;
    uint32_t task_count; /* How many tasks share the stream, each with a writer of its own. */
    uint64_t flags;      /* SL_SETUP_ bits. */
    /* Names what the connector reads, such as a database's change stream. It differs between two
     * databases, so that a sink can keep their rows from mixing. */
    const char *source;
} sl_setup;

/* Thread: within a call from the host, on its thread, unless stated. */
typedef struct sl_host {
    uint32_t size, abi_major;

    size_t (*batch_count)(const sl_batch *batch);
    /* Pass sizeof *record. Its bytes are borrowed until write returns, unless stated. */
    void (*batch_record)(const sl_batch *batch, size_t index, sl_record *record,
                         size_t record_size);

    /* Fills err and returns status. Thread: any. */
    sl_status (*fail)(sl_error *err, sl_status status, const char *format, ...) SL_PRINTF(3, 4);
    /* Thread: any. */
    void (*log)(sl_context *context, sl_log_level level, const char *format, ...) SL_PRINTF(3, 4);

    /* From write or flush: reports a record that this sink can never take. On SL_OK the host has
     * kept it, so pass it whole, and the sink goes on; anything else is the sink's to return. */
    sl_status (*refuse)(sl_context *context, const sl_record *record, size_t record_size,
                        const char *reason, sl_error *err);
    /* From write: asks for a flush once it returns, ahead of the timer. With SL_SETUP_COMMIT_ORDER,
     * the rest of the changes that share the last one's commit time are written first. */
    void (*request_flush)(sl_context *context);
    /* From open or check of an SL_TRANSACTIONAL sink: gives back one committed entry, which is
     * copied. A later call for a key replaces an earlier one. */
    void (*restore)(sl_context *context, const sl_entry *entry);
    /* True once the host wants the sink closed, so that a long wait should end with SL_RETRY.
     * Thread: any. */
    bool (*interrupted)(sl_context *context);

    /* Gives a token with minutes to live, if one can be had. `credentials` is the path of a Google
     * credentials file, or NULL for Application Default Credentials. Pass as `rejected` a token
     * that a server has refused, and otherwise NULL. The host caches tokens and renews them ahead
     * of time, so ask at every use: it waits, for 30 s at most, only when it has none. Pass sizeof
     * *token. Thread: any. */
    sl_status (*google_token)(sl_context *context, const char *credentials, const char *rejected,
                              sl_token *token, size_t token_size, sl_error *err);

    /* From validate: whether the sink may use this file; send the worker's Google tokens to this
     * host:port. A NULL policy permits all. The host checks an SL_OPTION_PATH itself. */
    sl_status (*permit_path)(const sl_policy *policy, const char *path, sl_error *err);
    sl_status (*permit_endpoint)(const sl_policy *policy, const char *endpoint, sl_error *err);

    /* Adds to spanline_plugin_events_total{event}. A sink can have 64 events. It takes a lock, so
     * count by the batch. Thread: any. */
    void (*count)(sl_context *context, const char *event, uint64_t amount);
    /* Names a topic that the sink writes to, for the admin API's list. Thread: any. */
    void (*use_topic)(sl_context *context, const char *topic);

    /* Names what the sink is waiting out by itself, such as a server that is down, so that the
     * connector's status can show it at once. Pass NULL when it has passed; close also ends it.
     * The text is copied, and is never a secret. Thread: any. */
    void (*report_trouble)(sl_context *context, const char *cause);

    /* Takes the next header off *rest, which starts as a record's `headers`. False at the end. The
     * name is UTF-8 text, and the value is any bytes, or NULL data for a NULL. Thread: any. */
    bool (*next_header)(sl_bytes *rest, sl_bytes *name, sl_bytes *value);

    /* The rest is for SL_SETUP_TYPED_ROWS, and allocates nothing once its buffers have grown. */

    /* From check or open: the columns that setup->tables.items[index] has now, or NULL if they are
     * not known. Those of a change are in its record's schema, at another address. */
    const sl_table_schema *(*table_schema)(sl_context *context, size_t index);
    /* Reads a record that the host gave, or a copy of it. Pass sizeof *rows. The cells are borrowed
     * until the next read_rows. */
    void (*read_rows)(sl_context *context, const sl_record *record, sl_typed_rows *rows,
                      size_t rows_size);
    /* Takes the next element off *rest, which starts as the `bytes` of an array's cell. False at
     * the end. Thread: any. */
    bool (*next_element)(const sl_column_schema *column, sl_bytes *rest, sl_cell *element);
    /* A column's cell as text that loses nothing: a TIMESTAMP in RFC 3339 with nine digits, so that
     * it sorts; BYTES in base64; an array as JSON. NULL data if the cell has no value. Borrowed
     * until the next cell_text. */
    sl_bytes (*cell_text)(sl_context *context, const sl_column_schema *column, const sl_cell *cell);
} sl_host;

/* What was delivered ---------------------------------------------------------------------------*/

/* The schema that an Avro datum was written in. Never grows. */
typedef struct sl_delivered_schema {
    sl_bytes json;
    uint64_t fingerprint; /* If `json` is empty, the host looks among the schemas that it kept. */
} sl_delivered_schema;

/* One record that read_delivered has found, or several of one table that lie end to end. Leave zero
 * whatever the sink does not keep. */
typedef struct sl_delivered {
    uint32_t size;
    sl_encoding encoding;
    sl_bytes table;
    /* Bare Avro datums, or lines of JSON, as the host gave them. NULL data is a tombstone. */
    sl_bytes values;
    sl_delivered_schema schema;

    /* For a single record. `key` is its format_key if it had one, and a tombstone needs it. */
    sl_bytes id, key;
    sl_delivered_schema key_schema;
    /* Not 0 if the record replaces those before it that have the same key and the same number here,
     * as in one partition of a compacted topic. */
    uint32_t compacted_log;
} sl_delivered;

typedef struct sl_delivered_reader {
    uint32_t size;
    /* SL_STAGED: the last saved note of each task, by its number. One may be empty. */
    const sl_bytes *notes;
    size_t note_count;
    /* Borrows *found until it returns. A failure is read_delivered's to return. Thread: that of
     * read_delivered. */
    sl_status (*take)(void *state, const sl_delivered *found, sl_error *err);
    void *state;
} sl_delivered_reader;

/* The plugin -----------------------------------------------------------------------------------*/

typedef struct sl_sink sl_sink; /* Defined by the plugin. */

/* What a sink does under one configuration, as a set of these bits. More may be added. */
typedef uint32_t sl_sink_traits;
enum {
    /* A consumer gets each record's key, also of one without a value. Only such a sink is given
     * deletes whose value is a tombstone or JSON's null, since nothing else names their row. */
    SL_SINK_SENDS_KEYS = 1u << 0,
    /* Its destination is meant to mirror the table: it applies each delete, or sends a tombstone.
     */
    SL_SINK_MIRRORS_TABLES = 1u << 1,
    SL_SINK_ROUTES_EVENTS = 1u << 2,  /* It can take a format with SL_SETUP_EVENTS. */
    SL_SINK_TAKES_STAMPS = 1u << 3,   /* It can take records with is_stamp. */
    SL_SINK_WRITES_PARQUET = 1u << 4, /* It can take SL_SETUP_PARQUET. */
};

/* Takes what read_back found: bytes that hold any number of whole values, unchanged, with any
 * framing around them; or, from a sink that does not keep values, one record's id alone. They are
 * borrowed until it returns. Thread: read_back's.
 *
 * With SL_SETUP_TYPED_ROWS, a sink gives for each change either its id, or the bytes of each STRING
 * cell of its `after`, or of a DELETE's `before`. Other cells do no harm. One that also has
 * SL_SINK_MIRRORS_TABLES gives that only for the rows that it has now, each once. */
typedef void sl_visitor(void *state, sl_bytes found);

/* Thread: calls on one sl_sink never overlap; different instances run in parallel. */
typedef struct sl_sink_plugin {
    uint32_t size, abi_major;
    const char *name;    /* The sink's `type`, and the name of the file. */
    const char *summary; /* One line. */

    const sl_option *options;
    uint32_t option_count, option_size; /* The stride lets sl_option grow too. */
    size_t config_size;

    /* On failure, leaves nothing to close. */
    sl_status (*open)(const sl_setup *setup, sl_sink **sink, sl_error *err);
    /* Accepts records, in order. May block: that slows the connector down. */
    sl_status (*write)(sl_sink *sink, const sl_batch *batch, sl_error *err);
    /* SL_OK means that every accepted record is durable. Called once after open and then every
     * commit_interval, also when no records came. */
    sl_status (*flush)(sl_sink *sink, sl_commit *commit, sl_error *err);
    /* Joins the plugin's threads and frees sink. Does not flush, and keeps what a note may cover:
     * a commit that failed may still have been saved. */
    void (*close)(sl_sink *sink);

    /* The rest may be NULL. */

    /* Checks rules that span options, without I/O; setup has no context, epoch or note. A message
     * that starts with an option's name and a colon is reported at that option's line. */
    sl_status (*validate)(const sl_setup *setup, sl_error *err);
    /* NULL means SL_AT_LEAST_ONCE. */
    sl_delivery (*delivery)(const void *config);
    /* Required for SL_STAGED: the last note is saved, so what it calls finished may be shown. */
    sl_status (*publish)(sl_sink *sink, sl_error *err);
    /* Says whether open would work. Writes nothing and disturbs no running writer. */
    sl_status (*check)(const sl_setup *setup, sl_error *err);
    /* For `spanline plugin-test` alone, while this writer is not open: visits all that a consumer
     * would get from it, repeats included, with each row's records in the order that it would get
     * them. Other writers' records do no harm. Changes nothing. */
    sl_status (*read_back)(const sl_setup *setup, sl_visitor *visit, void *state, sl_error *err);
    /* The commit_interval for a user who sets none, where commits are dear. 0 for the host's. */
    int64_t (*commit_interval_ms)(const void *config);
    /* Gets the setup that validate has accepted. NULL means no traits. */
    sl_sink_traits (*traits)(const sl_setup *setup);
    /* For `spanline verify`, beside running writers: gives all that this sink's tasks, present and
     * former, had committed to setup->tables before the call, with each row's records in the order
     * that they were written. Repeats, later records and other tables do no harm. A record that was
     * replaced during the call may be left out only if its replacement is given. Changes nothing.
     * After SL_RETRY the host may start over, with newer notes. */
    sl_status (*read_delivered)(const sl_setup *setup, const sl_delivered_reader *reader,
                                sl_error *err);
    /* Called before validate. NULL means SL_WANTS_ENCODED. An older host would not call it, so
     * sl_sink_entry must return NULL if host->size is less than sizeof *host. */
    sl_row_request (*wants_rows)(const void *config);
} sl_sink_plugin;

/* The one exported symbol. Returns a static table, or NULL if the host is too old for this plugin.
 * host is the same at every call, and valid for the life of the process. */
SL_EXPORT const sl_sink_plugin *sl_sink_entry(const sl_host *host);

#ifdef __cplusplus
}
#endif

#endif
