/* `spanline top`: a full-screen view of a worker's status. */
#include "base/os/clock.h"
#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"
#include "cli/terminal/screen.h"

/* Short, so that the figures of a worker that hangs are soon marked as old. */
enum { STATUS_TIMEOUT_MS = 5000 };

typedef struct live_view {
    sl_admin_client *client;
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

static void lay_out_body(const live_view *view, sl_printout *body) {
    if (view->is_outdated) {
        sl_printout_add_paragraph(body, SL_BAD, view->client->problem);
        sl_printout_end_line(body);
        body->has_colour = false; /* Old figures must not look healthy. */
    }
    if (view->status != NULL)
        sl_view_top(body, view->status);
}

static void lay_out_footer(const live_view *view, size_t lines, sl_printout *footer) {
    if (view->is_outdated)
        sl_printout_add(footer, SL_BAD, "Out of date; trying again  ");
    sl_printout_add(footer, SL_FAINT, "q quits");
    if (lines > body_rows(view))
        sl_printout_add(footer, SL_FAINT, "  arrows scroll: lines %zu-%zu of %zu",
                        view->scrolled + 1, view->scrolled + body_rows(view), lines);
    sl_printout_add(footer, SL_FAINT, "  %s", view->client->url);
}

static void draw(live_view *view) {
    SL_AUTO(sl_printout_free) sl_printout body = sl_output_new();
    SL_AUTO(sl_printout_free) sl_printout footer = sl_output_new();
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
    json_t *status = sl_admin_client_status(view->client);
    view->is_outdated = status == NULL;
    if (status != NULL) {
        json_decref(view->status);
        view->status = status;
    }
    if (!view->is_done)
        draw(view);
}

/* Redraws the status at each interval until the user quits. */
static int run_live_view(sl_admin_client *client, int64_t interval_ms) {
    live_view view = {.client = client};
    sl_error err;
    if (sl_screen_open(&view.screen, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    client->timeout_ms = STATUS_TIMEOUT_MS;
    client->keep_waiting = attend_to_screen;
    client->context = &view;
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
    client->keep_waiting = NULL;
    client->context = NULL;
    sl_screen_close(&view.screen);
    json_decref(view.status);
    return SL_EXIT_DONE;
}

typedef struct top_flags {
    sl_admin_client_flags client;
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
    SL_ADMIN_CLIENT_OPTIONS,
};

static int top(const void *given, sl_strings operands) {
    (void)operands;
    const top_flags *flags = given;
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(&flags->client);
    if (client.is_valid && !flags->client.json && sl_output_is_screen())
        return run_live_view(&client, flags->interval_ms);
    json_auto_t *status = sl_admin_client_status(&client);
    return sl_output_reply(&client, status, sl_view_top);
}

const sl_command sl_top_command = {
    .name = "top",
    .operands = "",
    .summary = "Watch a running worker's connectors",
    .description =
        "Shows each connector's activity, rate, lag, retention left, sinks and slowest partitions, "
        "and\nwhat is wrong with it, worst first. The arrow and page keys scroll, and q quits. "
        "Into a "
        "pipe or a file,\nor with --json, it prints once. Credentials are as for spanline "
        "connectors.",
    SL_FLAGS(top_options, top_flags),
    .run = top,
};
