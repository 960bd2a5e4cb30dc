#include "cli/replay/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/os/clock.h"
#include "base/os/file.h"

#define SCOPE_KIND "replay"
#define FINISHED_KIND "finished"

/* Taken before the store's own lock. That one's error advises a second state_dir, with which two
 * copies of one replay would fence each other. */
static sl_status lock(sl_replay_state *state, const sl_replay_plan *plan, sl_error *err) {
    const char *directory = plan->worker.state_dir;
    SL_TRY(sl_make_directories(directory, err));
    SL_AUTO_FREE char *path = sl_format("%s/running", directory);
    state->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (state->lock_fd < 0)
        return sl_fail_errno(err, errno, "open %s", path);
    state->has_lock_fd = true;
    if (flock(state->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return SL_OK;
    if (errno != EWOULDBLOCK)
        return sl_fail_errno(err, errno, "lock %s", path);
    return sl_fail(err, SL_FATAL, "replay %s is running already; wait for it, or stop it",
                   plan->name);
}

sl_status sl_replay_state_open(sl_replay_state *state, const sl_replay_plan *plan,
                               sl_store_mode mode, sl_error *err) {
    if (mode == SL_STORE_WRITE)
        SL_TRY(lock(state, plan, err));
    SL_TRY(sl_store_open(plan->worker.state_dir, mode, &state->store, err));
    state->definitions = json_object();
    SL_TRY(sl_store_load_definitions(state->store, state->definitions, err));
    const json_t *texts = json_object_get(state->definitions, plan->name);
    state->scope = json_string_value(json_object_get(texts, SCOPE_KIND));
    state->finished_at = json_string_value(json_object_get(texts, FINISHED_KIND));
    return SL_OK;
}

void sl_replay_state_close(sl_replay_state *state) {
    sl_store_close(state->store);
    if (state->has_lock_fd)
        sl_fd_close(&state->lock_fd);
    json_decref(state->definitions);
    *state = (sl_replay_state){0};
}

static sl_status define(const sl_replay_state *state, const sl_replay_plan *plan, const char *kind,
                        const char *text, sl_error *err) {
    json_auto_t *changes = json_pack("{s:s}", kind, text);
    return sl_store_define(state->store, plan->name, changes, err);
}

sl_status sl_replay_state_begin(const sl_replay_state *state, const sl_replay_plan *plan,
                                sl_error *err) {
    return define(state, plan, SCOPE_KIND, plan->scope, err);
}

sl_status sl_replay_state_finish(const sl_replay_state *state, const sl_replay_plan *plan,
                                 sl_error *err) {
    sl_time_text now = sl_timestamp_format(sl_time_to_timestamp(sl_clock_wall()), 0);
    return define(state, plan, FINISHED_KIND, now.text, err);
}
