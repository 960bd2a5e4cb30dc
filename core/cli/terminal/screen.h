/* The terminal, taken over for a full-screen view. While it is open, the signals that would end or
 * suspend the process arrive as events, so that it is always handed back as it was found.
 * Thread: main, and opened before any other is started. */
#pragma once

#include <signal.h>
#include <termios.h>

#include "base/bytes.h"
#include "base/error.h"

typedef struct sl_screen {
    size_t columns, rows;

    int signals;
    sigset_t saved_mask;
    bool has_keyboard;
    struct termios saved_modes;
} sl_screen;

typedef enum sl_screen_event {
    SL_SCREEN_NOTHING,
    SL_SCREEN_QUIT,
    SL_SCREEN_REDRAW, /* The size has changed, or the contents are lost. */
    SL_SCREEN_UP,
    SL_SCREEN_DOWN,
    SL_SCREEN_PAGE_UP,
    SL_SCREEN_PAGE_DOWN,
} sl_screen_event;

/* The caller closes the screen only if this succeeds. */
SL_MUST_USE sl_status sl_screen_open(sl_screen *screen, sl_error *err);
void sl_screen_close(sl_screen *screen);

/* Replaces the contents with the lines of `body` after the first `skipped`, as many as fit above
 * the one line of `footer`. */
void sl_screen_draw(const sl_screen *screen, sl_bytes body, size_t skipped, sl_bytes footer);
/* May return SL_SCREEN_NOTHING before the time is up. */
sl_screen_event sl_screen_wait(sl_screen *screen, int timeout_ms);
