#include "cli/app/reloader.h"

#include "admin/reloads.h"

/* Zeroed if there is no such file. */
static struct stat look_at(const char *path) {
    struct stat file;
    return path != NULL && stat(path, &file) == 0 ? file : (struct stat){0};
}

static bool is_same_version(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

void sl_reloader_init(sl_reloader *reloader, sl_admin *admin, const sl_app *app) {
    *reloader = (sl_reloader){.admin = admin, .app = app, .loaded = look_at(app->path)};
    sl_monitor_init(&reloader->monitor);
}

void sl_reloader_destroy(sl_reloader *reloader) {
    sl_monitor_destroy(&reloader->monitor);
}

static sl_status load(const sl_admin *admin, const sl_app *app, sl_error *err) {
    SL_AUTO(sl_app_close) sl_app reread = {0};
    if (sl_app_read(&reread, app->path, err) != SL_OK)
        return sl_wrap(err, "nothing was reloaded");
    /* The file's connectors were checked by the other mode's rules, and might put secrets in a
     * topic. */
    if (sl_is_clustered(&reread.config.worker) != (admin->cluster != NULL))
        return sl_fail(err, SL_FATAL,
                       "nothing was reloaded: joining or leaving a cluster takes a restart of the "
                       "worker");
    if (sl_settings_digest(&reread.spec.worker) != sl_settings_digest(&app->spec.worker))
        sl_log(NULL, SL_LOG_WARN,
               "the worker's own settings have changed, and take effect at its next start");
    if (sl_registry_load_file(admin->registry, &reread.spec, err) != SL_OK)
        return sl_wrap(err, "not all of %s was reloaded, so send SIGHUP again", app->path);
    return SL_OK;
}

/* Requires the monitor. */
static void reload(sl_reloader *self) {
    struct stat file = look_at(self->app->path);
    sl_error err;
    bool is_loaded = load(self->admin, self->app, &err) == SL_OK;
    self->loaded = is_loaded ? file : (struct stat){0};
    sl_reloads_note(self->admin, is_loaded ? NULL : err.message);
    if (is_loaded)
        sl_log(NULL, SL_LOG_INFO, "reloaded %s", self->app->path);
    else
        sl_log(NULL, SL_LOG_ERROR, "%s", err.message);
}

void sl_reloader_reload(sl_reloader *reloader) {
    SL_LOCKED(&reloader->monitor);
    reload(reloader);
}

void sl_reloader_reload_if_edited(void *reloader) {
    sl_reloader *self = reloader;
    SL_LOCKED(&self->monitor);
    struct stat file = look_at(self->app->path);
    /* A pipe cannot be read twice. */
    if (S_ISREG(file.st_mode) && !is_same_version(&file, &self->loaded))
        reload(self);
}
