/* `spanline top`. */
#include "base/os/clock.h"
#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/terminal/screen.h"

/* Short, so that the figures of a worker that hangs are soon marked as old. */
enum { STATUS_TIMEOUT_MS = 5000 };

typedef struct top_flags {
    sl_remote_flags remote;
    int64_t interval_ms;
} top_flags;

static const sl_option top_options[] = {
    {.name = "interval",
     .type = SL_OPTION_DURATION,
     .fallback = "1s",
     .min = "100ms",
     .max = "1h",
     .offset = offsetof(top_flags, interval_ms),
     .help = "The time between updates."},
    SL_REMOTE_OPTIONS,
};

typedef struct live_view {
    sl_remote *remote;
    sl_screen screen;
    json_t *status;   /* The last that came, or NULL. */
    bool is_outdated; /* The last request failed. */
    size_t scrolled;  /* Lines above the screen. */
    bool is_done;
} live_view;

static size_t count_lines(sl_bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

static size_t body_rows(const live_view *view) {
    return view->screen.rows - 1;
}

static void lay_out_body(const live_view *view, sl_page *body) {
    if (view->is_outdated) {
        sl_page_add_paragraph(body, SL_BAD, view->remote->problem);
        sl_page_end_line(body);
        body->has_colour = false; /* Old figures must not look healthy. */
    }
    if (view->status != NULL)
        sl_view_top(body, view->status);
}

static void lay_out_footer(const live_view *view, size_t lines, sl_page *footer) {
    if (view->is_outdated)
        sl_page_add(footer, SL_BAD, "Out of date; trying again  ");
    sl_page_add(footer, SL_FAINT, "q quits");
    if (lines > body_rows(view))
        sl_page_add(footer, SL_FAINT, "  arrows scroll: lines %zu-%zu of %zu", view->scrolled + 1,
                    view->scrolled + body_rows(view), lines);
    sl_page_add(footer, SL_FAINT, "  %s", view->remote->url);
}

static void draw(live_view *view) {
    SL_AUTO(sl_page_free) sl_page body = sl_output_page();
    SL_AUTO(sl_page_free) sl_page footer = sl_output_page();
    body.width = footer.width = view->screen.columns;
    lay_out_body(view, &body);
    size_t lines = count_lines(sl_buffer_bytes(&body.text));
    view->scrolled = SL_MIN(view->scrolled, lines - SL_MIN(lines, body_rows(view)));
    lay_out_footer(view, lines, &footer);
    sl_screen_draw(&view->screen, sl_buffer_bytes(&body.text), view->scrolled,
                   sl_buffer_bytes(&footer.text));
}

static void handle_event(live_view *view, int timeout_ms) {
    switch (sl_screen_wait(&view->screen, timeout_ms)) {
    case SL_SCREEN_NOTHING:
        return;
    case SL_SCREEN_QUIT:
        view->is_done = true;
        return;
    case SL_SCREEN_REDRAW:
        break;
    case SL_SCREEN_UP:
        view->scrolled -= SL_MIN(view->scrolled, 1);
        break;
    case SL_SCREEN_DOWN:
        view->scrolled++;
        break;
    case SL_SCREEN_PAGE_UP:
        view->scrolled -= SL_MIN(view->scrolled, body_rows(view));
        break;
    case SL_SCREEN_PAGE_DOWN:
        view->scrolled += body_rows(view);
        break;
    }
    draw(view);
}

/* Keeps the keys working while the worker is slow to answer. */
static bool attend_to_screen(void *context) {
    live_view *view = context;
    handle_event(view, 0);
    return !view->is_done;
}

static void refresh(live_view *view) {
    json_t *status = sl_remote_status(view->remote);
    view->is_outdated = status == NULL;
    if (status != NULL) {
        json_decref(view->status);
        view->status = status;
    }
    if (!view->is_done)
        draw(view);
}

static int watch(sl_remote *remote, int64_t interval_ms) {
    live_view view = {.remote = remote};
    sl_error err;
    if (sl_screen_open(&view.screen, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    remote->keep_waiting = attend_to_screen;
    remote->context = &view;
    draw(&view);
    for (int64_t due_ms = 0; !view.is_done;) {
        int64_t now_ms = sl_clock_ms();
        if (now_ms < due_ms) {
            handle_event(&view, (int)(due_ms - now_ms));
        } else {
            refresh(&view);
            due_ms = sl_clock_ms() + interval_ms;
        }
    }
    remote->keep_waiting = NULL;
    remote->context = NULL;
    sl_screen_close(&view.screen);
    json_decref(view.status);
    return sl_finish_output(SL_EXIT_DONE);
}

static int print_once(sl_remote *remote, bool as_json) {
    json_auto_t *status = sl_remote_status(remote);
    if (status == NULL)
        return sl_remote_complain(remote);
    SL_AUTO(sl_page_free) sl_page page = {0};
    if (as_json)
        sl_print_json(status);
    else
        sl_view_top(&page, status);
    sl_print_page(&page);
    return sl_finish_output(SL_EXIT_DONE);
}

static int top(const void *given, sl_strings operands) {
    (void)operands;
    const top_flags *flags = given;
    SL_AUTO(sl_remote_close) sl_remote remote = {0};
    if (!sl_remote_open(&remote, &flags->remote))
        return sl_remote_complain(&remote);
    if (flags->remote.json || !sl_output_is_screen())
        return print_once(&remote, flags->remote.json);
    remote.timeout_ms = STATUS_TIMEOUT_MS;
    return watch(&remote, flags->interval_ms);
}

const sl_command sl_top_command = {
    .name = "top",
    .operands = "",
    .summary = "Watch a running worker's connectors",
    .description =
        "Shows each connector's activity, rate, lag, retention left, sinks and slowest partitions, "
        "and\nwhat holds it if it is stuck. The arrow and page keys scroll, and q quits. Into a "
        "pipe "
        "or a file,\nor with --json, it prints once. Credentials are as for spanline connectors.",
    .flags = SL_OPTION_TABLE(top_options),
    .flags_size = sizeof(top_flags),
    .run = top,
};
