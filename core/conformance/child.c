#include "conformance/child.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/os/clock.h"

/* What the parent can see of the child. */
typedef struct shared_state {
    /* Literals have the same address in both. */
    const char *_Atomic calls[SL_CHILD_MAX_THREADS];
    atomic_size_t thread_count;
    _Atomic int64_t progress_ms;
    atomic_bool expects_kill;
    bool has_finished;
    sl_error result;
} shared_state;

static shared_state *own_state; /* In a child. */

void *sl_shared_alloc(size_t size) {
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    SL_ASSERT(block != MAP_FAILED);
    return block;
}

void sl_shared_free(void *block, size_t size) {
    munmap(block, size);
}

/* The child ------------------------------------------------------------------------------------*/

void sl_child_enter(const char *call) {
    static _Thread_local size_t number; /* From 1. */
    if (number == 0)
        number = atomic_fetch_add(&own_state->thread_count, 1) + 1;
    SL_ASSERT(number <= SL_CHILD_MAX_THREADS);
    atomic_store(&own_state->calls[number - 1], call);
    atomic_store(&own_state->progress_ms, sl_clock_ms());
}

void sl_child_leave(void) {
    sl_child_enter(NULL);
}

void sl_child_die(void) {
    atomic_store(&own_state->expects_kill, true);
    raise(SIGKILL);
    abort();
}

void sl_child_die_after(int64_t delay_ns) {
    atomic_store(&own_state->expects_kill, true);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value = {delay_ns / SL_SECOND, delay_ns % SL_SECOND}};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, 0, &delay, NULL) != 0)
        sl_child_die();
}

static _Noreturn void be_child(shared_state *shared, sl_child_job *job, void *argument) {
    own_state = shared;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    shared->result.status = job(argument, &shared->result);
    shared->has_finished = true;
    /* Not _exit: a worker runs the plugin's destructors too. */
    sl_child_enter("exit");
    exit(EXIT_SUCCESS);
}

/* The parent -----------------------------------------------------------------------------------*/

static const char *current_call(const shared_state *shared) {
    for (size_t i = 0; i < SL_CHILD_MAX_THREADS; i++) {
        const char *call = atomic_load(&shared->calls[i]);
        if (call != NULL)
            return call;
    }
    return "the time between calls";
}

static sl_status judge_end(const shared_state *shared, int how, sl_error *err) {
    if (WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL && atomic_load(&shared->expects_kill))
        return SL_OK;
    if (WIFSIGNALED(how))
        return sl_fail(err, SL_FATAL, "it crashed in %s: %s", current_call(shared),
                       strsignal(WTERMSIG(how)));
    if (!shared->has_finished || WEXITSTATUS(how) != EXIT_SUCCESS)
        return sl_fail(err, SL_FATAL, "it ended the process in %s, with status %d",
                       current_call(shared), WEXITSTATUS(how));
    *err = shared->result;
    return err->status;
}

static sl_status await(pid_t child, const shared_state *shared, int64_t timeout_ms, sl_error *err) {
    int how = 0;
    for (pid_t ended; (ended = waitpid(child, &how, WNOHANG)) != child;) {
        if (ended < 0)
            return sl_fail_errno(err, errno, "wait for the child process");
        if (sl_clock_ms() - atomic_load(&shared->progress_ms) > timeout_ms) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return sl_fail(err, SL_FATAL, "it hung in %s for %" PRId64 " ms; --timeout allows more",
                           current_call(shared), timeout_ms);
        }
        nanosleep(&(struct timespec){.tv_nsec = SL_MILLISECOND}, NULL);
    }
    return judge_end(shared, how, err);
}

sl_status sl_child_run(sl_child_job *job, void *argument, int64_t timeout_ms, sl_error *err) {
    shared_state *shared = sl_shared_alloc(sizeof *shared);
    atomic_store(&shared->progress_ms, sl_clock_ms());
    signal(SIGCHLD, SIG_DFL); /* If it was inherited as ignored, waitpid would tell nothing. */
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        be_child(shared, job, argument);
    sl_status status = child < 0 ? sl_fail_errno(err, errno, "start a child process")
                                 : await(child, shared, timeout_ms, err);
    sl_shared_free(shared, sizeof *shared);
    return status;
}
