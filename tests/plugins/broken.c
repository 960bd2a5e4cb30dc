/* A sink that passes `spanline plugin-test` until it is given a flaw. It appends values to a file,
 * or of typed rows the column Note. When staged, its note is that file's length, and consumers read
 * only as far as the length of a second file, which publish sets. */
#include <errno.h>
#include <fcntl.h>
#include <spanline/sink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VALUE_BYTES = 1 << 20, MAX_PATH_BYTES = 4096 };

typedef enum flaw {
    NONE,
    LOSES_ON_FLUSH,
    REPEATS,
    PUBLISHES_EARLY,
    IGNORES_LOST_STATE,
    DISCARDS_ON_CLOSE,
    REORDERS,
    DAMAGES,
    CRASHES,
    EXITS,
    HANGS,
    FAILS_SILENTLY,
    GIVES_UP,
    REFUSES_PART,
    IGNORES_REFUSAL,
    CHECK_WRITES,
    SHOWS_SECRET,
    DROPS_DELETES,
} flaw;

static const char *const flaw_names[] = {"none",
                                         "loses-on-flush",
                                         "repeats",
                                         "publishes-early",
                                         "ignores-lost-state",
                                         "discards-on-close",
                                         "reorders",
                                         "damages",
                                         "crashes",
                                         "exits",
                                         "hangs",
                                         "fails-silently",
                                         "gives-up",
                                         "refuses-part",
                                         "ignores-refusal",
                                         "check-writes",
                                         "shows-secret",
                                         "drops-deletes",
                                         NULL};

static const char *const row_requests[] = {"encoded", "both-rows", "new-rows", "unknown", NULL};

typedef struct broken_config {
    const char *path, *password;
    int32_t flaw, takes;
    bool staged, ids;
} broken_config;

static const sl_option options[] = {
    {.name = "path", .type = SL_OPTION_PATH, .flags = SL_OPTION_REQUIRED, .help = "The file."},
    {.name = "password",
     .flags = SL_OPTION_SECRET,
     .offset = offsetof(broken_config, password),
     .help = "Is always wrong."},
    {.name = "flaw",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(broken_config, flaw),
     .fallback = "none",
     .choices = flaw_names,
     .help = "What it does wrong."},
    {.name = "takes",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(broken_config, takes),
     .fallback = "encoded",
     .choices = row_requests,
     .help = "What it asks for."},
    {.name = "staged",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(broken_config, staged),
     .fallback = "true",
     .help = "Else it delivers at least once."},
    {.name = "ids",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(broken_config, ids),
#ifdef BAD_DEFAULT
     .fallback = "perhaps",
#endif
     .help = "Keep each record's id in place of its value."},
#ifdef OVERLAPPING
    {.name = "forgotten_offset", .help = "Lands on path."},
#endif
#ifdef OUTSIDE
    {.name = "beyond", .offset = sizeof(broken_config), .help = "Lands past the struct."},
#endif
};

struct sl_sink {
    const broken_config *config;
    sl_context *context;
    FILE *file;
    off_t flushed, published; /* The first is the note. */
};

static const sl_host *host;

typedef struct marker_path {
    char text[MAX_PATH_BYTES];
} marker_path;

static marker_path marker_of(const broken_config *config) {
    marker_path path;
    snprintf(path.text, sizeof path.text, "%s.published", config->path);
    return path;
}

static off_t length_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static void set_length(const char *path, off_t length) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, length) != 0)
        abort();
    close(fd);
}

static sl_status broken_validate(const sl_setup *setup, sl_error *err) {
    const broken_config *config = setup->config;
    if (config->password == NULL)
        return SL_OK;
    return host->fail(err, SL_FATAL, "password: %s is wrong",
                      config->flaw == SHOWS_SECRET ? config->password : "it");
}

static void expect_columns(const sl_setup *setup) {
    for (size_t i = 0; setup->flags & SL_SETUP_TYPED_ROWS && i < setup->tables.count; i++)
        if (strcmp(host->table_schema(setup->context, i)->name, setup->tables.items[i]) != 0)
            abort();
}

static sl_status broken_check(const sl_setup *setup, sl_error *err) {
    (void)err;
    expect_columns(setup);
    const broken_config *config = setup->config;
    if (config->flaw == CHECK_WRITES)
        set_length(marker_of(config).text, 0);
    return SL_OK;
}

static sl_status broken_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    const broken_config *config = setup->config;
    expect_columns(setup);
    off_t length = length_of(config->path);
    if (config->staged && setup->note.size == 0 && length > 0 && config->flaw != IGNORES_LOST_STATE)
        return host->fail(err, SL_FATAL, "there is output, and no note");
    FILE *file = fopen(config->path, "ae");
    if (file == NULL && config->flaw == FAILS_SILENTLY)
        return SL_FATAL;
    if (file == NULL)
        return host->fail(err, SL_FATAL, "open %s: %s", config->path, strerror(errno));
    if (setup->note.size == sizeof length && config->flaw != REPEATS) {
        memcpy(&length, setup->note.data, sizeof length);
        if (length < length_of(config->path))
            set_length(config->path, length);
    }
    *opened = malloc(sizeof **opened);
    if (*opened == NULL)
        abort();
    **opened = (sl_sink){config, setup->context, file, length, length};
    return SL_OK;
}

static sl_status refuse(const sl_sink *sink, sl_record record, sl_error *err) {
    if (sink->config->flaw == REFUSES_PART)
        record.value.size = MAX_VALUE_BYTES;
    sl_status status = host->refuse(sink->context, &record, sizeof record, "too large", err);
    return sink->config->flaw == IGNORES_REFUSAL ? SL_OK : status;
}

static sl_bytes content_of(const sl_sink *sink, const sl_record *record) {
    if (record->schema->table == NULL)
        return record->value;
    sl_typed_rows rows;
    host->read_rows(sink->context, record, &rows, sizeof rows);
    const sl_table_schema *table = record->schema->table;
    size_t index = 0;
    while (strcmp(table->columns[index]->name, "Note") != 0)
        index++;
    const sl_cell *note = &(rows.after != NULL ? rows.after : rows.before)[index];
    return note->state == SL_CELL_VALUE ? note->bytes : record->key;
}

static sl_status take(sl_sink *sink, const sl_record *record, sl_error *err) {
    flaw chosen = (flaw)sink->config->flaw;
    if (record->value.data == NULL && chosen == CRASHES)
        abort();
    if (record->value.data == NULL && chosen == EXITS)
        _exit(0);
    if (record->value.data == NULL || (record->operation == SL_DELETE && chosen == DROPS_DELETES))
        return SL_OK;
    if (record->value.size > MAX_VALUE_BYTES)
        return refuse(sink, *record, err);
    sl_bytes kept = sink->config->ids ? record->id : content_of(sink, record);
    if (chosen == DAMAGES && memchr(record->table.data, '\n', record->table.size) != NULL)
        kept.size--;
    fwrite(kept.data, 1, kept.size, sink->file);
    fputc('\n', sink->file);
    return SL_OK;
}

static sl_status broken_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    flaw chosen = (flaw)sink->config->flaw;
    while (host->interrupted(sink->context) && chosen == HANGS)
        pause();
    if (host->interrupted(sink->context))
        return host->fail(err, chosen == GIVES_UP ? SL_FATAL : SL_RETRY, "interrupted");
    sl_status status = SL_OK;
    for (size_t i = 0, count = host->batch_count(batch); i < count && status == SL_OK; i++) {
        sl_record record;
        host->batch_record(batch, chosen == REORDERS ? count - 1 - i : i, &record, sizeof record);
        status = take(sink, &record, err);
    }
    return status;
}

static sl_status broken_publish(sl_sink *sink, sl_error *err) {
    (void)err;
    set_length(marker_of(sink->config).text, sink->flushed);
    sink->published = sink->flushed;
    return SL_OK;
}

static sl_status broken_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    if (sink->config->flaw != LOSES_ON_FLUSH)
        fflush(sink->file);
    sink->flushed = length_of(sink->config->path);
    commit->note = (sl_bytes){(const char *)&sink->flushed, sizeof sink->flushed};
    return sink->config->flaw == PUBLISHES_EARLY ? broken_publish(sink, err) : SL_OK;
}

static void broken_close(sl_sink *sink) {
    fclose(sink->file);
    if (sink->config->flaw == DISCARDS_ON_CLOSE)
        set_length(sink->config->path, sink->published);
    free(sink);
}

static sl_status broken_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                  sl_error *err) {
    (void)err;
    const broken_config *config = setup->config;
    size_t size = (size_t)length_of(config->staged ? marker_of(config).text : config->path);
    char *text = calloc(1, size + 1), *rest = text;
    FILE *file = fopen(config->path, "re");
    if (text == NULL || file == NULL)
        abort();
    size = fread(text, 1, size, file);
    if (!config->ids)
        visit(state, (sl_bytes){text, size});
    for (char *id; config->ids && (id = strsep(&rest, "\n")) != NULL;)
        visit(state, (sl_bytes){id, strlen(id)});
    fclose(file);
    free(text);
    return SL_OK;
}

static sl_delivery broken_delivery(const void *config) {
    return ((const broken_config *)config)->staged ? SL_STAGED : SL_AT_LEAST_ONCE;
}

static sl_row_request broken_wants_rows(const void *config) {
    return ((const broken_config *)config)->takes;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_major = SL_SINK_ABI_MAJOR,
                                          .name = "broken",
                                          .summary = "Breaks one rule, on demand.",
                                          .options = options,
                                          .option_count = sizeof options / sizeof options[0],
                                          .option_size = sizeof options[0],
                                          .config_size = sizeof(broken_config),
                                          .open = broken_open,
                                          .write = broken_write,
                                          .flush = broken_flush,
                                          .close = broken_close,
                                          .validate = broken_validate,
                                          .delivery = broken_delivery,
                                          .publish = broken_publish,
                                          .check = broken_check,
                                          .read_back = broken_read_back,
                                          .wants_rows = broken_wants_rows};
    host = the_host;
    return host->size >= sizeof *host ? &plugin : NULL;
}
