/* A transactional sink. Its file is a series of frames, each a header and that many bytes. Only
 * the frames before the last FRAME_COMMIT count; open cuts off the rest. It survives the death of
 * the process, not of the machine. The option `split` breaks it, for plugin-test to notice. */
#include <errno.h>
#include <pthread.h>
#include <spanline/sink.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef RESTORES_DELETES
#define RESTORES_DELETES true
#endif

enum { FRAME_RECORD = 'R', FRAME_PUT = 'P', FRAME_DELETE = 'D', FRAME_COMMIT = 'C' };

typedef struct frame_header {
    uint32_t kind, key_size, value_size;
} frame_header;

enum { SPLIT_NONE, SPLIT_RECORDS_FIRST, SPLIT_ENTRIES_FIRST };

static const char *const split_names[] = {"none", "records-first", "entries-first", NULL};

typedef struct journal_config {
    const char *path;
    int32_t split;
    bool sync, thread, busy;
    int64_t pause_ms;
} journal_config;

static const sl_option options[] = {
    {.name = "path", .type = SL_OPTION_PATH, .flags = SL_OPTION_REQUIRED, .help = "The file."},
    {.name = "split",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(journal_config, split),
     .fallback = "none",
     .choices = split_names,
     .help = "Commit the records and the entries separately."},
    {.name = "sync",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(journal_config, sync),
     .help = "Sync the file between the two."},
    {.name = "pause",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(journal_config, pause_ms),
     .help = "Sleep between the two."},
    {.name = "thread",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(journal_config, thread),
     .help = "Commit on another thread."},
    {.name = "busy",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(journal_config, busy),
     .help = "Have one more thread make system calls at odd times."},
};

struct sl_sink {
    const journal_config *config;
    FILE *file;
    FILE *held; /* For SPLIT_ENTRIES_FIRST: the records since the last commit, in memory. */
    char *held_bytes;
    size_t held_size;
    bool has_records;        /* Since the last commit. */
    const sl_commit *commit; /* The one under way. */
    pthread_t busy_thread;
    atomic_bool is_closing;
};

static const sl_host *host;

static const char *path_of(const sl_setup *setup) {
    return ((const journal_config *)setup->config)->path;
}

/* Leaves the file at its start. */
static long committed_length(FILE *file) {
    long length = 0;
    for (frame_header frame; fread(&frame, sizeof frame, 1, file) == 1;) {
        if (frame.kind == FRAME_COMMIT)
            length = ftell(file);
        fseek(file, (long)frame.key_size + frame.value_size, SEEK_CUR);
    }
    if (length < 0 || fseek(file, 0, SEEK_SET) != 0)
        abort();
    return length;
}

/* Returns the length of the committed part. */
static long restore_entries(FILE *file, sl_context *context) {
    long length = committed_length(file);
    for (frame_header frame; ftell(file) < length && fread(&frame, sizeof frame, 1, file) == 1;) {
        size_t size = (size_t)frame.key_size + frame.value_size;
        char *body = malloc(size + 1);
        if (body == NULL || fread(body, 1, size, file) != size)
            abort();
        sl_entry entry = {.key = {body, frame.key_size}};
        if (frame.kind == FRAME_PUT)
            entry.value = (sl_bytes){body + frame.key_size, frame.value_size};
        if (frame.kind == FRAME_PUT || (frame.kind == FRAME_DELETE && RESTORES_DELETES))
            host->restore(context, &entry);
        free(body);
    }
    return length;
}

static sl_status journal_check(const sl_setup *setup, sl_error *err) {
    (void)err;
    FILE *file = fopen(path_of(setup), "re");
    if (file != NULL) {
        restore_entries(file, setup->context);
        fclose(file);
    }
    return SL_OK;
}

static void *keep_busy(void *argument) {
    const sl_sink *sink = argument;
    for (unsigned seed = (unsigned)getpid(); !atomic_load(&sink->is_closing);)
        usleep((useconds_t)rand_r(&seed) % 100);
    return NULL;
}

static sl_status journal_open(const sl_setup *setup, sl_sink **sink, sl_error *err) {
    FILE *file = fopen(path_of(setup), "a+e");
    if (file == NULL)
        return host->fail(err, SL_FATAL, "open %s: %s", path_of(setup), strerror(errno));
    *sink = calloc(1, sizeof **sink);
    if (*sink == NULL || ftruncate(fileno(file), restore_entries(file, setup->context)) != 0)
        abort();
    fseek(file, 0, SEEK_END);
    (*sink)->file = file;
    (*sink)->config = setup->config;
    if ((*sink)->config->split == SPLIT_ENTRIES_FIRST)
        (*sink)->held = open_memstream(&(*sink)->held_bytes, &(*sink)->held_size);
    if ((*sink)->config->busy && pthread_create(&(*sink)->busy_thread, NULL, keep_busy, *sink) != 0)
        abort();
    return SL_OK;
}

static void add_frame(FILE *file, uint32_t kind, sl_bytes key, sl_bytes value) {
    frame_header frame = {kind, (uint32_t)key.size, (uint32_t)value.size};
    fwrite(&frame, sizeof frame, 1, file);
    if (key.data != NULL)
        fwrite(key.data, 1, key.size, file);
    if (value.data != NULL)
        fwrite(value.data, 1, value.size, file);
}

static sl_status journal_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    (void)err;
    for (size_t i = 0; i < host->batch_count(batch); i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        add_frame(sink->held != NULL ? sink->held : sink->file, FRAME_RECORD, record.key,
                  record.value);
        sink->has_records = true;
    }
    return SL_OK;
}

static void add_entries(const sl_sink *sink) {
    for (size_t i = 0; i < sink->commit->entry_count; i++) {
        const sl_entry *entry = &sink->commit->entries[i];
        add_frame(sink->file, entry->value.data != NULL ? FRAME_PUT : FRAME_DELETE, entry->key,
                  entry->value);
    }
}

static void *write_commit(void *argument) {
    sl_sink *sink = argument;
    const journal_config *config = sink->config;
    if (config->split == SPLIT_ENTRIES_FIRST)
        add_entries(sink);
    if (config->split != SPLIT_NONE)
        add_frame(sink->file, FRAME_COMMIT, (sl_bytes){0}, (sl_bytes){0});
    if (config->split != SPLIT_NONE || config->sync)
        fflush(sink->file);
    if (config->sync)
        fsync(fileno(sink->file));
    if (config->pause_ms > 0)
        usleep((useconds_t)config->pause_ms * 1000);
    if (config->split == SPLIT_ENTRIES_FIRST) {
        fflush(sink->held);
        fwrite(sink->held_bytes, 1, sink->held_size, sink->file);
        fseek(sink->held, 0, SEEK_SET);
    } else {
        add_entries(sink);
    }
    add_frame(sink->file, FRAME_COMMIT, (sl_bytes){0}, (sl_bytes){0});
    fflush(sink->file);
    return NULL;
}

static sl_status journal_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    if (commit->entry_count == 0 && sink->has_records)
        return host->fail(err, SL_FATAL, "the host commits records without a checkpoint");
    if (commit->entry_count == 0)
        return SL_OK;
    sink->commit = commit;
    sink->has_records = false;
    pthread_t thread;
    if (!sink->config->thread)
        write_commit(sink);
    else if (pthread_create(&thread, NULL, write_commit, sink) != 0 ||
             pthread_join(thread, NULL) != 0)
        abort();
    if (ferror(sink->file))
        return host->fail(err, SL_RETRY, "write the journal: %s", strerror(errno));
    return SL_OK;
}

static void journal_close(sl_sink *sink) {
    atomic_store(&sink->is_closing, true);
    if (sink->config->busy)
        pthread_join(sink->busy_thread, NULL);
    fclose(sink->file);
    if (sink->held != NULL)
        fclose(sink->held);
    free(sink->held_bytes);
    free(sink);
}

static sl_status journal_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                   sl_error *err) {
    FILE *file = fopen(path_of(setup), "re");
    if (file == NULL)
        return host->fail(err, SL_FATAL, "open %s: %s", path_of(setup), strerror(errno));
    size_t length = (size_t)committed_length(file);
    char *frames = malloc(length + 1);
    if (frames == NULL || fread(frames, 1, length, file) != length)
        abort();
    visit(state, (sl_bytes){frames, length});
    free(frames);
    fclose(file);
    return SL_OK;
}

static sl_delivery journal_delivery(const void *config) {
    (void)config;
    return SL_TRANSACTIONAL;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_major = SL_SINK_ABI_MAJOR,
                                          .name = "journal",
                                          .summary = "Records and checkpoints in one file.",
                                          .options = options,
                                          .option_count = sizeof options / sizeof options[0],
                                          .option_size = sizeof options[0],
                                          .config_size = sizeof(journal_config),
                                          .open = journal_open,
                                          .write = journal_write,
                                          .flush = journal_flush,
                                          .close = journal_close,
                                          .delivery = journal_delivery,
                                          .check = journal_check,
                                          .read_back = journal_read_back};
    host = the_host;
    return &plugin;
}
