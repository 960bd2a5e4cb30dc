/* A seccomp filter holds each step until a thread of this process lets it go on. That also sees the
 * calls that libc makes internally, and needs no right to trace. See seccomp_unotify(2). */
#include "conformance/steps.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/thread.h"
#include "conformance/child.h"

/* One that is missing here only costs a needless kill. */
static const uint32_t harmless_calls[] = {
    /* The counting thread's own, which nobody would let go on. */
    SYS_ioctl,
    SYS_futex,
    SYS_getpid,
    SYS_gettid,
    SYS_tgkill,
    SYS_rt_sigprocmask,
    SYS_sigaltstack,
    /* Memory. */
    SYS_brk,
    SYS_mmap,
    SYS_munmap,
    SYS_mremap,
    SYS_mprotect,
    SYS_madvise,
    /* Reading and waiting. A sleep is a step, for a sink that writes to mapped memory. */
    SYS_read,
    SYS_readv,
    SYS_pread64,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_lseek,
    SYS_getrandom,
    SYS_clock_gettime,
    SYS_gettimeofday,
    SYS_sched_yield,
    SYS_ppoll,
    SYS_pselect6,
    SYS_epoll_pwait,
#ifdef SYS_poll
    SYS_poll,
    SYS_select,
    SYS_epoll_wait,
#endif
};

typedef struct step_counter {
    sl_step fatal;
    pid_t caller;
    SL_VECTOR(pid_t) others;
    sem_t may_start, has_started;
    int start_errno;
} step_counter;

/* For all threads. Gives the descriptor on which their steps are announced, or -1. */
static int install_filter(void) {
    enum { HARMLESS = SL_COUNT(harmless_calls) };
    struct sock_filter code[HARMLESS + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [HARMLESS + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        [HARMLESS + 2] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    for (size_t i = 0; i < HARMLESS; i++) /* A match jumps to the last instruction. */
        code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, harmless_calls[i],
                                                   (uint8_t)(HARMLESS - i), 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC |
                            SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
                        &(struct sock_fprog){SL_COUNT(code), code});
}

/* The system lists threads in the order of their starts. The main one runs no plugin. */
static sl_status list_others(step_counter *counter, sl_error *err) {
    DIR *threads = opendir("/proc/self/task");
    if (threads == NULL)
        return sl_fail_errno(err, errno, "list the threads in /proc/self/task");
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread != 0 && thread != getpid() && thread != counter->caller)
            *SL_PUSH(&counter->others) = thread;
    }
    closedir(threads);
    return SL_OK;
}

static bool is_counted(const step_counter *counter, pid_t thread) {
    uint32_t counted = counter->fatal.thread;
    if (thread == counter->caller)
        return counted == SL_STEPS_OF_CALLER;
    for (size_t i = 0; i < counter->others.count; i++)
        if (thread == counter->others.items[i])
            return counted == SL_STEPS_OF_FIRST_OTHER + i;
    return thread != getpid() && counted == SL_STEPS_OF_NEW_THREADS;
}

static void await(sem_t *event) {
    while (sem_wait(event) != 0) {
    }
}

static void *count_steps(void *argument) {
    step_counter *counter = argument;
    await(&counter->may_start);
    int listener = install_filter();
    counter->start_errno = listener < 0 ? errno : 0;
    sem_post(&counter->has_started);
    if (listener < 0)
        return NULL;
    for (uint32_t count = 0;;) {
        struct seccomp_notif step = {0};
        /* Either request fails if a signal has interrupted the step, which then comes again. */
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &step) != 0)
            continue;
        if (is_counted(counter, (pid_t)step.pid) && ++count == counter->fatal.number)
            sl_child_die();
        ioctl(
            listener, SECCOMP_IOCTL_NOTIF_SEND,
            &(struct seccomp_notif_resp){.id = step.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
}

sl_status sl_steps_die_before(sl_step step, uint32_t *thread_count, sl_error *err) {
    static step_counter counter; /* Its thread ends with the process. */
    counter = (step_counter){.fatal = step, .caller = gettid()};
    SL_TRY(list_others(&counter, err));
    *thread_count = SL_STEPS_OF_FIRST_OTHER + (uint32_t)counter.others.count;
    sem_init(&counter.may_start, 0, 0);
    sem_init(&counter.has_started, 0, 0);
    pthread_detach(sl_thread_start("sl-steps", count_steps, &counter));
    sem_post(&counter.may_start); /* Only now, since naming the thread takes steps. */
    await(&counter.has_started);
    return counter.start_errno == 0
               ? SL_OK
               : sl_fail_errno(err, counter.start_errno, "watch system calls with seccomp");
}
