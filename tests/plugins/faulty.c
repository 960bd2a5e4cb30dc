/* An at-least-once sink that misbehaves on request. Given a path, it appends each record's value
 * to it as a line, at flush; without one it drops the records. */
#include <errno.h>
#include <inttypes.h>
#include <spanline/sink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MICROS = 5000 };
enum { CALL_OPEN, CALL_WRITE, CALL_FLUSH };
enum { FAIL_RETRY, FAIL_FATAL };

typedef struct faulty_config {
    const char *path, *stall_while, *trouble_while, *fail_once, *refuse_table;
    bool interruptible, retries_flushes;
    int32_t fail_in, fail_with;
    int64_t fail_after, pin;
} faulty_config;

#define OPTION(member, kind, ...)                                                                  \
    {.name = #member, .type = (kind), .offset = offsetof(faulty_config, member), __VA_ARGS__}

static const char *const calls[] = {"open", "write", "flush", NULL};
static const char *const failures[] = {"retry", "fatal", NULL};

static const sl_option options[] = {
    OPTION(path, SL_OPTION_PATH, .help = "The file that gets the records."),
    OPTION(stall_while, SL_OPTION_PATH, .help = "write blocks while this file exists."),
    OPTION(trouble_while, SL_OPTION_PATH,
           .help = "open and flush report trouble, and block, while this file exists."),
    OPTION(retries_flushes, SL_OPTION_BOOL, .fallback = "false",
           .help = "Whether each flush reports trouble that passes in a moment."),
    OPTION(interruptible, SL_OPTION_BOOL, .fallback = "true",
           .help = "Whether a stall ends when the host wants the sink closed."),
    OPTION(fail_once, SL_OPTION_PATH, .help = "If this file exists, delete it and fail."),
    OPTION(fail_in, SL_OPTION_CHOICE, .choices = calls, .fallback = "write",
           .help = "The call that fails. A flush does so after it has written."),
    OPTION(fail_with, SL_OPTION_CHOICE, .choices = failures, .fallback = "retry",
           .help = "The status of the failure."),
    OPTION(fail_after, SL_OPTION_INTEGER, .fallback = "0",
           .help = "Take this many records before failing."),
    OPTION(refuse_table, SL_OPTION_STRING, .help = "Refuse this table's records."),
    OPTION(pin, SL_OPTION_INTEGER, .flags = SL_OPTION_SECRET, .fallback = "0",
           .help = "A secret, which has no use."),
};

struct sl_sink {
    const faulty_config *config;
    sl_context *context;
    int64_t taken;
    char *lines; /* Not yet flushed, so a failure loses them. */
    size_t size;
};

static const sl_host *host;

static sl_status fail_if_told(const faulty_config *config, int32_t call, int64_t taken,
                              sl_error *err) {
    if (config->fail_once == NULL || config->fail_in != call || taken < config->fail_after ||
        unlink(config->fail_once) != 0)
        return SL_OK;
    return host->fail(err, config->fail_with == FAIL_RETRY ? SL_RETRY : SL_FATAL,
                      "told to fail in %s", calls[call]);
}

/* If it is interrupted, it leaves the trouble for the host to clear. */
static sl_status wait_out_trouble(const faulty_config *config, sl_context *context, sl_error *err) {
    if (config->trouble_while == NULL)
        return SL_OK;
    while (access(config->trouble_while, F_OK) == 0) {
        host->report_trouble(context, "connection refused");
        if (host->interrupted(context))
            return host->fail(err, SL_RETRY, "interrupted while in trouble");
        usleep(POLL_MICROS);
    }
    host->report_trouble(context, NULL);
    return SL_OK;
}

/* A crash can leave half a line. */
static void drop_torn_line(const char *path) {
    FILE *file = path != NULL ? fopen(path, "r+e") : NULL;
    if (file == NULL)
        return;
    long whole = 0, at = 0;
    for (int c; at++, (c = getc(file)) != EOF;)
        whole = c == '\n' ? at : whole;
    if (ftruncate(fileno(file), whole) != 0)
        abort();
    fclose(file);
}

static sl_status faulty_open(const sl_setup *setup, sl_sink **sink, sl_error *err) {
    if (fail_if_told(setup->config, CALL_OPEN, 0, err) != SL_OK ||
        wait_out_trouble(setup->config, setup->context, err) != SL_OK)
        return err->status;
    *sink = malloc(sizeof **sink);
    if (*sink == NULL)
        abort();
    **sink = (sl_sink){.config = setup->config, .context = setup->context};
    drop_torn_line((*sink)->config->path);
    return SL_OK;
}

static sl_status stall(const sl_sink *sink, sl_error *err) {
    const char *flag = sink->config->stall_while;
    if (flag == NULL || access(flag, F_OK) != 0)
        return SL_OK;
    host->log(sink->context, SL_LOG_INFO, "stalling");
    while (access(flag, F_OK) == 0) {
        if (sink->config->interruptible && host->interrupted(sink->context))
            return host->fail(err, SL_RETRY, "interrupted while stalled");
        usleep(POLL_MICROS);
    }
    return SL_OK;
}

static void add_line(sl_sink *sink, sl_bytes value) {
    char *lines = realloc(sink->lines, sink->size + value.size + 1);
    if (lines == NULL)
        abort();
    sink->lines = lines;
    memcpy(lines + sink->size, value.data, value.size);
    sink->size += value.size;
    lines[sink->size++] = '\n';
}

static bool equals(sl_bytes bytes, const char *text) {
    return text != NULL && strlen(text) == bytes.size && memcmp(bytes.data, text, bytes.size) == 0;
}

static sl_status faulty_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    if (stall(sink, err) != SL_OK)
        return err->status;
    for (size_t i = 0; i < host->batch_count(batch); i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        if (sink->taken == 0)
            host->log(sink->context, SL_LOG_DEBUG, "schema %.*s %016" PRIx64,
                      (int)record.schema->name.size, record.schema->name.data,
                      record.schema->fingerprint);
        if (fail_if_told(sink->config, CALL_WRITE, sink->taken++, err) != SL_OK)
            return err->status;
        if (equals(record.table, sink->config->refuse_table)) {
            if (host->refuse(sink->context, &record, sizeof record, "told to refuse", err) != SL_OK)
                return err->status;
        } else if (sink->config->path != NULL) {
            add_line(sink, record.value);
        }
    }
    return SL_OK;
}

static sl_status faulty_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    (void)commit;
    if (wait_out_trouble(sink->config, sink->context, err) != SL_OK)
        return err->status;
    if (sink->config->retries_flushes) {
        host->report_trouble(sink->context, "connection reset");
        usleep(10 * POLL_MICROS);
        host->report_trouble(sink->context, NULL);
    }
    if (sink->size > 0) {
        FILE *file = fopen(sink->config->path, "ae");
        bool written = file != NULL && fwrite(sink->lines, 1, sink->size, file) == sink->size;
        if (file == NULL || fclose(file) != 0 || !written)
            return host->fail(err, SL_RETRY, "write %s: %s", sink->config->path, strerror(errno));
        sink->size = 0;
    }
    return fail_if_told(sink->config, CALL_FLUSH, sink->taken, err);
}

static void faulty_close(sl_sink *sink) {
    free(sink->lines);
    free(sink);
}

/* Claims keys, so that tests can have it refuse deletes that have no value. */
static sl_sink_traits faulty_traits(const sl_setup *setup) {
    (void)setup;
    return SL_SINK_SENDS_KEYS;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_major = SL_SINK_ABI_MAJOR,
                                          .name = "faulty",
                                          .summary = "Fails, refuses or stalls on request.",
                                          .options = options,
                                          .option_count = sizeof options / sizeof options[0],
                                          .option_size = sizeof options[0],
                                          .config_size = sizeof(faulty_config),
                                          .open = faulty_open,
                                          .write = faulty_write,
                                          .flush = faulty_flush,
                                          .close = faulty_close,
                                          .traits = faulty_traits};
    host = the_host;
    return &plugin;
}
