#include "cli/terminal/screen.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The alternate screen, with no cursor. Wrapping is off, since wide characters overrun a line. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

enum { USUAL_COLUMNS = 80, USUAL_ROWS = 24 };

static void measure(sl_screen *screen) {
    struct winsize size;
    bool is_known =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0;
    screen->columns = is_known ? size.ws_col : USUAL_COLUMNS;
    screen->rows = is_known ? size.ws_row : USUAL_ROWS;
}

static void emit(sl_bytes text) {
    fwrite(text.data, 1, text.size, stdout);
    fflush(stdout);
}

static void take_over(sl_screen *screen) {
    screen->has_keyboard = tcgetattr(STDIN_FILENO, &screen->saved_modes) == 0;
    if (screen->has_keyboard) {
        struct termios modes = screen->saved_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    emit(SL_LITERAL(ENTER));
    measure(screen);
}

static void hand_back(const sl_screen *screen) {
    emit(SL_LITERAL(LEAVE));
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved_modes);
}

sl_status sl_screen_open(sl_screen *screen, sl_error *err) {
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < SL_COUNT(handled); i++)
        sigaddset(&set, handled[i]);
    *screen = (sl_screen){.signals = signalfd(-1, &set, SFD_CLOEXEC)};
    if (screen->signals < 0)
        return sl_fail_errno(err, errno, "watch for signals");
    pthread_sigmask(SIG_BLOCK, &set, &screen->saved_mask);
    take_over(screen);
    return SL_OK;
}

void sl_screen_close(sl_screen *screen) {
    hand_back(screen);
    close(screen->signals);
    pthread_sigmask(SIG_SETMASK, &screen->saved_mask, NULL);
}

void sl_screen_draw(const sl_screen *screen, sl_bytes body, size_t skipped, sl_bytes footer) {
    sl_bytes line;
    while (skipped > 0 && sl_bytes_split(&body, '\n', &line))
        skipped--;
    /* Row by row and in one write, since clearing the whole screen flickers. */
    SL_AUTO(sl_buffer_free) sl_buffer frame = {0};
    for (size_t row = 1; row <= screen->rows; row++) {
        sl_buffer_printf(&frame, "\033[%zuH\033[K", row);
        if (row == screen->rows)
            sl_buffer_add(&frame, footer);
        else if (sl_bytes_split(&body, '\n', &line))
            sl_buffer_add(&frame, line);
    }
    emit(sl_buffer_bytes(&frame));
}

static sl_screen_event take_signal(sl_screen *screen) {
    struct signalfd_siginfo info;
    if (read(screen->signals, &info, sizeof info) != sizeof info)
        return SL_SCREEN_NOTHING;
    switch (info.ssi_signo) {
    case SIGWINCH:
        measure(screen);
        return SL_SCREEN_REDRAW;
    case SIGTSTP:
        hand_back(screen);
        raise(SIGSTOP);
        take_over(screen);
        return SL_SCREEN_REDRAW;
    default:
        return SL_SCREEN_QUIT;
    }
}

/* An arrow or page key is an escape sequence, which one byte tells from the others. */
static sl_screen_event take_key(void) {
    char key;
    if (read(STDIN_FILENO, &key, 1) != 1)
        return SL_SCREEN_QUIT; /* The terminal has gone. */
    switch (key) {
    case 'q':
    case 'Q':
        return SL_SCREEN_QUIT;
    case 'k':
    case 'A':
        return SL_SCREEN_UP;
    case 'j':
    case 'B':
        return SL_SCREEN_DOWN;
    case 'b':
    case '5':
        return SL_SCREEN_PAGE_UP;
    case ' ':
    case '6':
        return SL_SCREEN_PAGE_DOWN;
    default:
        return SL_SCREEN_NOTHING;
    }
}

sl_screen_event sl_screen_wait(sl_screen *screen, int timeout_ms) {
    struct pollfd sources[] = {{.fd = screen->signals, .events = POLLIN},
                               {.fd = screen->has_keyboard ? STDIN_FILENO : -1, .events = POLLIN}};
    if (ferror(stdout))
        return SL_SCREEN_QUIT;
    if (poll(sources, SL_COUNT(sources), timeout_ms) <= 0)
        return SL_SCREEN_NOTHING;
    return sources[0].revents != 0 ? take_signal(screen) : take_key();
}
