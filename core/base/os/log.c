#include "base/os/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/json/writer.h"
#include "base/os/clock.h"
#include "base/text/utf8.h"

enum { MAX_MESSAGE_BYTES = 4096, MAX_STATUS_BYTES = 512, MAX_OWN_LEVELS = 256 };

const char *const sl_log_level_names[] = {"error", "warn", "info", "debug", NULL};
const char *const sl_log_format_names[] = {"text", "json", NULL};

static _Atomic sl_log_level log_level = SL_LOG_INFO;
static sl_log_format log_format = SL_LOG_TEXT;

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static char status_line[MAX_STATUS_BYTES];

void sl_log_configure(sl_log_level level, sl_log_format format) {
    log_level = level;
    log_format = format;
}

static pthread_mutex_t levels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char connector[96];
    sl_log_level level;
} own_levels[MAX_OWN_LEVELS];
static atomic_size_t own_level_count;

/* Requires levels_lock. The count if it has none. */
static size_t place_of(const char *connector) {
    size_t place = 0;
    while (place < own_level_count && strcmp(own_levels[place].connector, connector) != 0)
        place++;
    return place;
}

bool sl_log_set_level(const char *connector, sl_log_level level) {
    pthread_mutex_lock(&levels_lock);
    size_t place = connector != NULL ? place_of(connector) : 0;
    if (connector == NULL) {
        log_level = level;
        own_level_count = 0;
    } else if (place < MAX_OWN_LEVELS) {
        snprintf(own_levels[place].connector, sizeof own_levels[place].connector, "%s", connector);
        own_levels[place].level = level;
        own_level_count = SL_MAX(own_level_count, place + 1);
    }
    pthread_mutex_unlock(&levels_lock);
    return place < MAX_OWN_LEVELS;
}

sl_log_level sl_log_level_of(const char *connector) {
    if (connector == NULL || own_level_count == 0)
        return log_level;
    pthread_mutex_lock(&levels_lock);
    size_t place = place_of(connector);
    sl_log_level level = place < own_level_count ? own_levels[place].level : log_level;
    pthread_mutex_unlock(&levels_lock);
    return level;
}

static void add_json_member(sl_buffer *line, const char *name, const char *value) {
    if (value == NULL)
        return;
    sl_buffer_printf(line, "%c\"%s\":", line->size == 0 ? '{' : ',', name);
    sl_json_add_string(line, sl_text(value));
}

static void add_text_name(sl_buffer *line, const char *kind, const char *name) {
    if (name == NULL)
        return;
    sl_buffer_printf(line, "%s \"", kind);
    sl_utf8_add_printable(line, sl_text(name));
    sl_buffer_add(line, SL_LITERAL("\": "));
}

static void compose(sl_buffer *line, sl_log_scope scope, sl_log_level level, const char *message) {
    sl_time_text now = sl_timestamp_format(sl_time_to_timestamp(sl_clock_wall()), 3);
    if (log_format == SL_LOG_JSON) {
        add_json_member(line, "time", now.text);
        add_json_member(line, "level", sl_log_level_names[level]);
        add_json_member(line, "connector", scope.connector);
        if (scope.has_task)
            sl_buffer_printf(line, ",\"task\":%u", scope.task);
        add_json_member(line, "sink", scope.sink);
        add_json_member(line, "message", message);
        sl_buffer_add_char(line, '}');
    } else {
        sl_buffer_printf(line, "%s %-5s ", now.text, sl_log_level_names[level]);
        add_text_name(line, "connector", scope.connector);
        if (scope.has_task)
            sl_buffer_printf(line, "task %u: ", scope.task);
        add_text_name(line, "sink", scope.sink);
        sl_utf8_add_printable(line, sl_text(message));
    }
    sl_buffer_add_char(line, '\n');
}

/* Requires output_lock. */
static const char *status_eraser(void) {
    return status_line[0] != '\0' ? "\r\033[K" : "";
}

void sl_logv(const sl_log_scope *scope, sl_log_level level, const char *format, va_list arguments) {
    if (level > sl_log_level_of(scope != NULL ? scope->connector : NULL))
        return;
    char message[MAX_MESSAGE_BYTES];
    vsnprintf(message, sizeof message, format, arguments);
    SL_AUTO(sl_buffer_free) sl_buffer line = {0};
    compose(&line, scope != NULL ? *scope : (sl_log_scope){0}, SL_MAX(level, SL_LOG_ERROR),
            message);

    pthread_mutex_lock(&output_lock);
    fprintf(stderr, "%s%s%s", status_eraser(), sl_buffer_text(&line), status_line);
    pthread_mutex_unlock(&output_lock);
}

void sl_log(const sl_log_scope *scope, sl_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sl_logv(scope, level, format, arguments);
    va_end(arguments);
}

bool sl_log_has_status_line(void) {
    return log_format == SL_LOG_TEXT && isatty(STDERR_FILENO);
}

void sl_log_status_line(const char *text) {
    struct winsize window = {0};
    bool has_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    size_t width = has_width ? window.ws_col : 80;
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, sl_text(text));

    pthread_mutex_lock(&output_lock);
    const char *eraser = status_eraser();
    /* A line that wrapped could not be erased. */
    snprintf(status_line, SL_MIN(width, sizeof status_line), "%s", sl_buffer_text(&printable));
    fprintf(stderr, "%s%s", eraser, status_line);
    pthread_mutex_unlock(&output_lock);
}
