/* A whole sink: it appends a line of JSON to a file for each record, at least once.
 *
 *     cc -shared -fPIC -fvisibility=hidden $(pkg-config --cflags spanline) example.c -o example.so
 *     spanline plugin-test example.so
 *
 * SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <inttypes.h>
#include <spanline/sink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPAN(bytes) (int)(bytes).size, (bytes).data /* For "%.*s": sl_bytes end with no NUL. */

/* The host parses, checks and documents the options, and fills this struct from them. */
typedef struct example_config {
    const char *path;
} example_config;

static const sl_option options[] = {
    {.name = "path",
     .type = SL_OPTION_PATH,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(example_config, path),
     .help = "The file to append to. Give each sink its own."},
};

/* Instances run in parallel, so all that changes belongs in here. */
struct sl_sink {
    const example_config *config; /* The host's, and valid until close. */
    FILE *file;
};

static const sl_host *host;

/* On SL_RETRY the host closes the sink, waits, opens it again and replays. SL_FATAL stops it. */
static sl_status fail(const char *action, const example_config *config, sl_error *err) {
    sl_status status = errno == ENOSPC || errno == EIO ? SL_RETRY : SL_FATAL;
    return host->fail(err, status, "%s %s: %s", action, config->path, strerror(errno));
}

static sl_status example_validate(const sl_setup *setup, sl_error *err) {
    if (setup->encoding != SL_ENCODING_JSON)
        return host->fail(err, SL_FATAL, "encoding: this sink writes text; set it to \"json\"");
    return SL_OK;
}

/* Each line has the record's key, so a delete without a value still names its row. */
static sl_sink_traits example_traits(const sl_setup *setup) {
    (void)setup;
    return SL_SINK_SENDS_KEYS;
}

/* A crash may have left half a line. No flush covered it, so its record will come again. */
static bool drop_partial_line(int fd) {
    off_t end = lseek(fd, 0, SEEK_END);
    for (char last; end > 0 && pread(fd, &last, 1, end - 1) == 1 && last != '\n';)
        end--;
    return ftruncate(fd, end) == 0;
}

/* A replay runs beside the live writer, so it gets a file of its own: <path>.<replay>. */
static FILE *open_file(const sl_setup *setup, const char *mode) {
    const example_config *config = setup->config;
    if (setup->replay == NULL)
        return fopen(config->path, mode);
    char path[FILENAME_MAX];
    if (snprintf(path, sizeof path, "%s.%s", config->path, setup->replay) < (int)sizeof path)
        return fopen(path, mode);
    errno = ENAMETOOLONG;
    return NULL;
}

static void example_close(sl_sink *sink) {
    if (sink->file != NULL)
        fclose(sink->file);
    free(sink);
}

static sl_status example_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    sl_sink *sink = malloc(sizeof *sink);
    if (sink == NULL)
        return host->fail(err, SL_RETRY, "out of memory");
    sink->config = setup->config;
    sink->file = open_file(setup, "a+e");
    if (sink->file == NULL || !drop_partial_line(fileno(sink->file))) {
        sl_status status = fail("open", sink->config, err);
        example_close(sink); /* The host closes only what has opened. */
        return status;
    }
    *opened = sink;
    return SL_OK;
}

static void print_escaped(FILE *file, sl_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        fprintf(file, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    }
}

/* May buffer. A record's bytes are only borrowed, so copy what must outlast the call. */
static sl_status example_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    static const char *const operations[] = {"INSERT", "UPDATE", "DELETE"};
    for (size_t i = 0; i < host->batch_count(batch); i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        sl_bytes value = record.value.data != NULL ? record.value : (sl_bytes){"null", 4};
        fputs("{\"table\":\"", sink->file);
        print_escaped(sink->file, record.table);
        fputs("\",\"id\":\"", sink->file);
        print_escaped(sink->file, record.id);
        fprintf(sink->file,
                "\",\"operation\":\"%s\",\"commit_micros\":%" PRId64 ",\"key\":%.*s,"
                "\"schema\":\"%.*s\",\"value\":%.*s}\n",
                operations[record.operation], record.commit_micros, SPAN(record.key),
                SPAN(record.schema->name), SPAN(value));
    }
    return ferror(sink->file) ? fail("write", sink->config, err) : SL_OK;
}

/* The promise: after SL_OK the host saves its position, and never sends these records again. */
static sl_status example_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    (void)commit; /* It matters to sinks that deliver exactly once. */
    if (fflush(sink->file) != 0 || fsync(fileno(sink->file)) != 0)
        return fail("sync", sink->config, err);
    return SL_OK;
}

/* Optional. It lets `spanline plugin-test` see whether that promise is kept. */
static sl_status example_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                   sl_error *err) {
    const example_config *config = setup->config;
    FILE *file = open_file(setup, "re");
    if (file == NULL)
        return fail("read", config, err);
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;)
        visit(state, (sl_bytes){line, (size_t)size});
    free(line);
    fclose(file);
    return SL_OK;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "example", /* The sink's `type`, and the file's name. */
        .summary = "A line of JSON for each record, at least once.",
        .options = options,
        .option_count = sizeof options / sizeof options[0],
        .option_size = sizeof options[0],
        .config_size = sizeof(example_config),
        .open = example_open,
        .write = example_write,
        .flush = example_flush,
        .close = example_close,
        .validate = example_validate,
        .read_back = example_read_back,
        .traits = example_traits,
    };
    host = the_host;
    return &plugin;
}
