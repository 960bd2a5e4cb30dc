/* The process's log, on standard error. Thread: any, once configured. */
#pragma once

#include <stdarg.h>

#include "spanline/sink.h"

typedef enum sl_log_format { SL_LOG_TEXT, SL_LOG_JSON } sl_log_format;

/* What a line is about. Either name, or the whole scope, may be NULL. */
typedef struct sl_log_scope {
    const char *connector, *sink;
    bool has_task; /* Where the connector has several. */
    uint32_t task;
} sl_log_scope;

/* Indexed by sl_log_level and sl_log_format; each ends with NULL. */
extern const char *const sl_log_level_names[], *const sl_log_format_names[];

/* Thread: before any other is started. */
void sl_log_configure(sl_log_level level, sl_log_format format);

/* Sets the level for one connector's lines, or with NULL for all. False if there are too many. */
bool sl_log_set_level(const char *connector, sl_log_level level);
/* That of a connector's lines, or with NULL of the others. */
sl_log_level sl_log_level_of(const char *connector);

/* Always one line, whatever the arguments hold. */
void sl_log(const sl_log_scope *scope, sl_log_level level, const char *format, ...) SL_PRINTF(3, 4);
void sl_logv(const sl_log_scope *scope, sl_log_level level, const char *format, va_list arguments)
    SL_PRINTF(3, 0);

/* True if the log is text on a terminal. */
bool sl_log_has_status_line(void);
/* Keeps one line below the log, cut to the terminal's width. "" removes it. */
void sl_log_status_line(const char *text);
