#include "cli/app/print_sink.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json/scanner.h"
#include "base/text/utf8.h"
#include "model/change.h"

const char *const sl_print_sink_outputs[] = {"json", "text", NULL};

static const sl_option options[] = {
    {.name = "output",
     .type = SL_OPTION_CHOICE,
     .choices = sl_print_sink_outputs,
     .fallback = "json",
     .help = "JSON lines, or lines for people."},
};

struct sl_sink {
    int32_t output;
    bool reader_left;
    sl_buffer lines, scratch;
};

static const sl_host *host;

static sl_status print_open(const sl_setup *setup, sl_sink **sink, sl_error *err) {
    (void)err;
    *sink = sl_alloc(sizeof **sink);
    (*sink)->output = *(const int32_t *)setup->config;
    return SL_OK;
}

/* Adds `lead` and the mod's member, unless that is null or an empty object. */
static void add_values(sl_sink *sink, sl_bytes mod, const char *member, const char *lead) {
    sl_json json = sl_json_scan(mod);
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);) {
        if (!sl_bytes_equal(name.text, sl_text(member)))
            continue;
        sl_bytes object;
        sink->scratch.size = 0;
        if (value.kind == SL_JSON_STRING && sl_json_content(&value, &sink->scratch, &object) &&
            !sl_bytes_equal(object, SL_LITERAL("{}"))) {
            sl_buffer_add(&sink->lines, sl_text(lead));
            sl_utf8_add_printable(&sink->lines, object);
        }
        return;
    }
}

static void add_text(sl_sink *sink, const sl_record *record) {
    sl_timestamp time = sl_time_to_timestamp(record->commit_micros * SL_MICROSECOND);
    sl_buffer_printf(&sink->lines, "%s %s ", sl_timestamp_format(time, 6).text,
                     sl_operation_names[record->operation]);
    sl_utf8_add_printable(&sink->lines, record->table);
    sl_buffer_add_char(&sink->lines, ' ');
    sl_utf8_add_printable(&sink->lines, record->key);
    add_values(sink, record->value, "oldValuesJson", " was ");
    add_values(sink, record->value, "newValuesJson", " now ");
}

static sl_status print_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    sink->lines.size = 0;
    for (size_t i = 0; !sink->reader_left && i < host->batch_count(batch); i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        if (sink->output == SL_PRINT_TEXT)
            add_text(sink, &record);
        else
            sl_buffer_add(&sink->lines, record.value);
        sl_buffer_add_char(&sink->lines, '\n');
    }
    sl_bytes lines = sl_buffer_bytes(&sink->lines);
    if (sink->reader_left ||
        (fwrite(lines.data, 1, lines.size, stdout) == lines.size && fflush(stdout) == 0))
        return SL_OK;
    /* Never SL_RETRY: a replay would print changes twice. */
    if (errno != EPIPE)
        return sl_fail(err, SL_FATAL, "write to standard output: %s", strerror(errno));
    /* As after `| head`: that is a request to stop. */
    sink->reader_left = true;
    kill(getpid(), SIGTERM);
    return SL_OK;
}

static sl_status print_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    (void)sink, (void)commit, (void)err;
    return SL_OK; /* write has flushed. */
}

static void print_close(sl_sink *sink) {
    sl_buffer_free(&sink->lines);
    sl_buffer_free(&sink->scratch);
    free(sink);
}

const sl_sink_plugin *sl_print_sink_entry(const sl_host *the_host) {
    static const sl_sink_plugin plugin = {.size = sizeof plugin,
                                          .abi_major = SL_SINK_ABI_MAJOR,
                                          .name = SL_PRINT_SINK_TYPE,
                                          .options = options,
                                          .option_count = SL_COUNT(options),
                                          .option_size = sizeof options[0],
                                          .config_size = sizeof(int32_t),
                                          .open = print_open,
                                          .write = print_write,
                                          .flush = print_flush,
                                          .close = print_close};
    host = the_host;
    return &plugin;
}
