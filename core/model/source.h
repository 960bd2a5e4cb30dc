/* All that the engine knows of a source.
 *
 *     sl_source_type   static: options, and the functions below
 *     sl_source        one run of one connector; belongs to the task's thread
 *     sl_reader        that source on one reader thread
 *     sl_read          one partition being read there, into an sl_partition_output
 *
 * Nothing on a reader thread may block. */
#pragma once

#include <stdatomic.h>

#include "base/options/option.h"
#include "base/os/clock.h"
#include "base/os/event_loop.h"
#include "base/os/log.h"
#include "model/change.h"
#include "model/chunk.h"
#include "model/progress_event.h"
#include "model/table.h"

typedef struct sl_source sl_source;
typedef struct sl_reader sl_reader;
typedef struct sl_read sl_read;

/* What sinks want of a record beyond what comes with it. A set of these: */
typedef unsigned sl_needs;
enum {
    /* table_columns: as of its commit, or if it lists them all itself, as of any time. */
    SL_NEED_COLUMNS = 1u << 0,
    SL_NEED_ROWS = 1u << 1, /* Each mod's looked_up. Comes with SL_NEED_COLUMNS. */
    SL_NEED_READING = 1u << 2,
};

/* The engine's end of one partition. Thread: its reader's. */
typedef struct sl_partition_output sl_partition_output;

typedef struct sl_partition_output_ops {
    /* Some of the setup's needs: those of the sinks that will take this record. */
    sl_needs (*needs)(sl_partition_output *output, const sl_change_record *record);
    /* Whether any sink takes any of the table's changes. */
    bool (*takes_table)(sl_partition_output *output, sl_bytes table);
    /* In commit order, each once. Owns: the record is borrowed until return. */
    void (*record)(sl_partition_output *output, const sl_change_record *record);
    void (*reached)(sl_partition_output *output, sl_time time);
    /* It has given all its records, so these children need not wait for `ended`, which must list
     * them again. Owns: the children are borrowed until return. */
    void (*named)(sl_partition_output *output, sl_time time, const sl_children *children);

    /* For key ranges that move between partitions. Owns: the lists are borrowed until return.
     * Saying any of this again does no harm. */
    void (*announced)(sl_partition_output *output, sl_time start, const sl_string_list *tokens);
    void (*moved_out)(sl_partition_output *output, sl_time time,
                      const sl_string_list *destinations);
    /* Whether the read may go past a move-in. If not, it must call `parked`. */
    bool (*may_move_in)(sl_partition_output *output, sl_time time, const sl_string_list *sources);

    /* A scan calls this in place of all the above: in the order of the cursors, each once. With a
     * NULL record, only the position moves. */
    void (*row)(sl_partition_output *output, const sl_change_record *record, sl_time time,
                sl_bytes cursor);
    /* Has the sinks that could repeat the rows so far commit them. */
    void (*end_page)(sl_partition_output *output);

    /* A chunk calls this in place of all the above, in the order of the bounds. With a NULL record,
     * it says that there are no more rows up to the bound. */
    void (*copied)(sl_partition_output *output, const sl_change_record *record, sl_bytes bound);

    /* The memory that the read now holds for a half-received record. */
    void (*hold)(sl_partition_output *output, size_t bytes);
    /* Asks for that much of the worker's budget to be set aside for bytes that wait outside the
     * engine, or to keep it; 0 gives it back. False if the read now has none. What is not needed
     * may only be kept, and goes to the next read that needs it. */
    bool (*set_aside)(sl_partition_output *output, size_t bytes, bool is_needed);
    /* Asked before each message is decoded, since its records may take many times its size. After
     * false, keep the message and ask for no more until `resume`. */
    bool (*admit)(sl_partition_output *output);

    /* Whether the budget has room for more than the read holds. One read on a thread may be
     * `first`, and then has room whenever the sinks have taken all there is, so that it can finish.
     */
    bool (*has_room)(sl_partition_output *output, bool first);

    /* Each of these is the last call: the output is gone, and the read must free itself. `ended`
     * empties *children.
     */
    void (*ended)(sl_partition_output *output, sl_time time, sl_children *children);
    void (*drained)(sl_partition_output *output, sl_time time);
    /* The partition is assigned again, from `time`, once it may move in. So it waits at no cost. */
    void (*parked)(sl_partition_output *output, sl_time time, const sl_string_list *sources);
    void (*rested)(sl_partition_output *output); /* A scan has no more to do until the next run. */
    void (*returned)(sl_partition_output *output); /* The chunk is the engine's again. */
    void (*failed)(sl_partition_output *output, const sl_error *err);
} sl_partition_output_ops;

struct sl_partition_output {
    const sl_partition_output_ops *ops;
};

typedef struct sl_source_setup {
    const void *config;
    sl_log_scope log;
    const atomic_bool *interrupted; /* Once true, blocking calls end soon with SL_RETRY. */
    sl_needs needs;
    /* Words that name the first sink whose result would drift if the source left changes out, such
     * as `sink "features" has the format "chronon"`; NULL if there is none. */
    const char *sink_needing_all;

    /* Thread: any. */
    void *context;
    void (*wake)(void *context); /* Has `maintain` called soon. */
    /* Names a failure that the source is retrying by itself, or with NULL says that it has passed.
     */
    void (*report_trouble)(void *context, const char *cause);
} sl_source_setup;

/* What formats and messages say of an open source. */
typedef struct sl_source_facts {
    const char *project, *instance, *database, *stream;
    bool is_postgresql;
    /* Its capture type when it was opened, if that sends only part of a row; otherwise NULL. */
    const char *partial_capture;
    const char *whole_rows_statement; /* The DDL that has it send whole rows. */
    /* A table and one of its columns whose values are part of each row's id; or NULL. */
    const char *id_table, *id_column;
} sl_source_facts;

/* A partition to be read. */
typedef struct sl_assigned_partition {
    const char *token; /* Outlives the read. */
    sl_time start;
    sl_position position;  /* The read copies it. */
    sl_bytes least_cursor; /* For a scan: of all the connector's, when this run began. */
    /* For a scan: each sink's time and cursor when this run began. Borrowed until `read` returns.
     */
    sl_positions sink_positions;
    sl_time end;     /* The last commit time to read, or SL_TIME_MAX. */
    sl_chunk *chunk; /* If not NULL, this is read in place of a partition. */
} sl_assigned_partition;

/* How one kind of partition is read. Thread: one reader thread, where the loop's handlers run too.
 */
typedef struct sl_reader_ops {
    sl_reader *(*open)(sl_source *source, sl_loop *loop);
    /* Does not call the partition output before it returns. */
    sl_read *(*read)(sl_reader *reader, const sl_assigned_partition *assignment,
                     sl_partition_output *output);
    void (*resume)(sl_read *read);
    /* Runs the timers that are due, and gives the time of the next. */
    int64_t (*tick)(sl_reader *reader, int64_t now_ms);
    /* Frees the reader and its reads, without calling their outputs. */
    void (*close)(sl_reader *reader);
} sl_reader_ops;

typedef struct sl_copy_settings {
    size_t parallelism; /* Chunks at once. */
    bool backfills_by_itself, ends_with_snapshot;
    bool has_role; /* The catalogue hides what the role may not read. */
} sl_copy_settings;

/* What snapshots and backfills need of a source, which must read chunks as its scans. All but the
 * first may block. Thread: the task's. */
typedef struct sl_copy_ops {
    sl_copy_settings (*settings)(const void *config);
    /* Fills a zeroed survey as of `time`, or of now if that is 0. The caller frees it, on failure
     * too. */
    sl_status (*survey)(sl_source *source, sl_time time, sl_table_survey *survey, sl_error *err);
    /* For a table of the last survey: SL_FATAL if all that the stream sends of it cannot be read.
     */
    sl_status (*check_table)(sl_source *source, const sl_table_info *table, sl_error *err);
    /* Has the next `maintain` find out what chunks of that time will need to know. */
    void (*prepare)(sl_source *source, sl_time time);
    /* For how long both the rows and the changes of a time can be read. */
    int64_t (*version_retention_ms)(const sl_source *source);
    /* Checkpoints before format 3 keep a snapshot as scans. Adds the rows that the unfinished ones
     * have left, going by a survey at the snapshot's time. If that is too old, adds whole tables.
     */
    sl_status (*translate_scans)(sl_source *source, const sl_table_survey *survey,
                                 const sl_children *scans, sl_unread_list *unread, sl_error *err);
} sl_copy_ops;

/* A table as it was at one time. */
typedef struct sl_table_version {
    sl_table_info info; /* With the columns that could be read then. */
    /* The settings that have the source leave out some of its changes, by sl_operation, or whole
     * transactions. NULL where there is none. */
    const char *omitting[3], *omitting_transactions;
    bool may_expire; /* The database may delete its rows by itself. */
} sl_table_version;

/* Takes the tables, each followed by its rows. Owns: the arguments are borrowed until return. */
typedef struct sl_table_visitor {
    void *context;
    sl_status (*table)(void *context, const sl_table_version *table, bool *wants_rows,
                       sl_error *err);
    /* Each once, as a snapshot would give it. */
    sl_status (*row)(void *context, const sl_change_record *row, sl_error *err);
} sl_table_visitor;

typedef struct sl_source_type {
    const char *name, *summary;
    sl_option_table options;
    size_t config_size;
    bool is_divisible;             /* Its partitions can be shared among tasks. */
    bool has_transactions;         /* It gives every change, with its transaction's id and time. */
    bool has_keys_in_tokens;       /* Its scans are named by values of a key column. */
    const char *identity_settings; /* Those that its identity is made of, for messages. */

    /* These three do no I/O. Thread: any. */

    /* Checks what the option table cannot, and may fill in derived members. */
    sl_status (*validate)(void *config, sl_setting_error *err);
    /* Names what is read: a position is good only for the same identity. Owns: the caller. */
    char *(*identity)(const void *config);
    /* The last commit time to read, or SL_TIME_MAX. */
    sl_time (*end)(const void *config);
    /* Whether it ends by itself. */
    bool (*is_bounded)(const void *config);

    /* These may block. Thread: the task's. */

    /* All that `setup` points to outlives the source. On failure, leaves nothing to close. */
    sl_status (*open)(const sl_source_setup *setup, sl_source **source, sl_error *err);
    /* Fills a zeroed beginning, which has been found readable. The connector was asked to start
     * `waited` ago. */
    sl_status (*first_position)(sl_source *source, sl_time waited, sl_beginning *beginning,
                                sl_error *err);
    /* Fails if reading cannot go on from there. */
    sl_status (*check_position)(sl_source *source, sl_time low_watermark, sl_error *err);
    /* The oldest time that can be read. NULL for a source whose position is no time. */
    sl_status (*earliest)(sl_source *source, sl_time *time, sl_error *err);
    /* One line on what was opened. Owns: the caller. */
    char *(*describe)(const sl_source *source);
    /* Constant until it is closed. Thread: any. */
    const sl_source_facts *(*facts)(const sl_source *source);
    /* Fills a zeroed list with the tables that it reads now. The caller frees it, on failure too.
     */
    sl_status (*list_tables)(sl_source *source, sl_table_list *tables, sl_error *err);
    /* The source's own idea of the time, and how long it can give changes as they are needed, which
     * may be SL_NEVER for no end. That can change as it runs, and a low watermark at or before a
     * position that a read found to be gone is past it. */
    sl_time (*now)(const sl_source *source);
    int64_t (*retention_ms)(const sl_source *source);
    /* How long a healthy partition usually goes without moving, and how long at most. */
    int64_t (*usual_pause_ms)(const sl_source *source);
    int64_t (*longest_pause_ms)(const sl_source *source);
    /* Calls that had to be made again since it was opened. */
    uint64_t (*retries)(const sl_source *source);
    /* Upkeep that readers cannot do without blocking. Called several times a second. */
    sl_status (*maintain)(sl_source *source, sl_error *err);
    /* After all its readers are closed. */
    void (*close)(sl_source *source);

    sl_reader_ops partitions, scans; /* Zeroed for a kind that it does not have. */
    sl_copy_ops copies;              /* Zeroed if it has no tables to copy. */

    /* Reads the tables as they were at `time`, and may block. NULL for a source that cannot. */
    sl_status (*read_tables)(sl_source *source, sl_time time, const sl_table_visitor *visitor,
                             sl_error *err);
} sl_source_type;
