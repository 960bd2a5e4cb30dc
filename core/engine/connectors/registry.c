#include "engine/connectors/registry.h"

#include "base/text/shell_word.h"
#include "config/connect_properties.h"
#include "config/kafka_defaults.h"
#include "config/route_reach.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"

enum { CHANGE_WAIT_MS = 15000 };

typedef struct entry {
    sl_listing listing;
    sl_connector_spec spec;
    uint64_t config_stamp;
} entry;

typedef SL_VECTOR(entry) entries;

struct sl_registry {
    sl_registry_setup setup;
    /* The locks are taken in this order. Only the first two are held during I/O. */
    sl_monitor changes;    /* Held through a change. */
    sl_monitor refreshing; /* Held through a refresh, and guards the next two. */
    entries from_file; /* A lone worker's, which are never stored, since they may hold secrets. */
    uint64_t file_loads;

    /* Changing the rest needs this and `refreshing`; reading it needs either. */
    sl_monitor monitor;
    entries all;
    json_t *stored;
};

static void listing_free(sl_listing *listing) {
    free(listing->name);
    json_decref(listing->flat);
}

static sl_listing listing_copy(const sl_listing *listing) {
    sl_listing copy = *listing;
    copy.name = sl_strdup(listing->name);
    copy.flat = json_deep_copy(listing->flat);
    return copy;
}

void sl_listings_free(sl_listings *listings) {
    SL_FOR_EACH (listing, listings)
        listing_free(listing);
    free(listings->items);
    *listings = (sl_listings){0};
}

static void entries_free(entries *list) {
    SL_FOR_EACH (each, list) {
        listing_free(&each->listing);
        sl_connector_spec_free(&each->spec);
    }
    free(list->items);
    *list = (entries){0};
}

static const entry *find(const entries *list, const char *name) {
    SL_FOR_EACH (each, list)
        if (strcmp(each->listing.name, name) == 0)
            return each;
    return NULL;
}

sl_registry *sl_registry_new(sl_registry_setup setup) {
    sl_registry *registry = sl_alloc(sizeof *registry);
    registry->setup = setup;
    sl_monitor_init(&registry->changes);
    sl_monitor_init(&registry->refreshing);
    sl_monitor_init(&registry->monitor);
    return registry;
}

void sl_registry_free(sl_registry **pointer) {
    sl_registry *registry = *pointer;
    if (registry == NULL)
        return;
    entries_free(&registry->from_file);
    entries_free(&registry->all);
    json_decref(registry->stored);
    sl_monitor_destroy(&registry->changes);
    sl_monitor_destroy(&registry->refreshing);
    sl_monitor_destroy(&registry->monitor);
    free(registry);
    *pointer = NULL;
}

/* From the store to the worker. All of this requires `refreshing`. -----------------------------*/

static uint32_t task_count_of(const sl_config *config, const json_t *flat) {
    const char *type = sl_config_dialect_source_type(flat),
               *text = json_string_value(json_object_get(flat, "tasks.max"));
    int64_t tasks;
    if (type == NULL || text == NULL || sl_debezium_needs_one_task(flat) ||
        !sl_bytes_to_int64(sl_bytes_trim(sl_text(text)), &tasks))
        return 1;
    return sl_task_count(&config->worker, sl_config_source_type(config, type), tasks);
}

static void add_stored(const sl_registry *registry, entries *all, const char *name,
                       const json_t *stored) {
    bool is_from_file;
    json_t *flat = find(all, name) == NULL ? sl_stored_config_get(stored, &is_from_file) : NULL;
    if (flat == NULL)
        return;
    entry *added = SL_PUSH(all);
    *added = (entry){.listing = {sl_strdup(name), is_from_file,
                                 .task_count = task_count_of(registry->setup.config, flat),
                                 .flat = flat},
                     .config_stamp = sl_stored_config_config_stamp(stored)};
    sl_error err;
    if (sl_config_dialect_to_spec(flat, &registry->setup.config->worker,
                                  is_from_file ? NULL : registry->setup.policy, &added->spec,
                                  &err) != SL_OK) {
        sl_connector_spec_free(&added->spec);
        added->spec.defect = sl_strdup(err.message); /* It fails to start, and can be deleted. */
    }
}

static void hand_out(const sl_registry *registry) {
    const sl_registry_setup *setup = &registry->setup;
    SL_VECTOR(sl_assigned_task) assigned_tasks = {0};
    SL_FOR_EACH (each, &registry->all) {
        const sl_listing *listing = &each->listing;
        const json_t *stored = json_object_get(registry->stored, listing->name);
        for (uint32_t task = 0; task < listing->task_count; task++)
            if (setup->is_assigned == NULL || setup->is_assigned(setup->context, listing, task))
                *SL_PUSH(&assigned_tasks) = (sl_assigned_task){
                    listing->name,
                    task,
                    listing->target,
                    &each->spec,
                    .config_stamp = each->config_stamp,
                    .restart_stamp = sl_stored_config_restart_stamp(stored, task)};
    }
    sl_worker_apply(setup->worker, assigned_tasks.items, assigned_tasks.count);
    free(assigned_tasks.items);
}

sl_status sl_registry_refresh(sl_registry *registry, sl_error *err) {
    SL_LOCKED(&registry->refreshing);
    json_auto_t *stored = json_object();
    SL_TRY(sl_store_load_definitions(registry->setup.store, stored, err));
    entries all = {0};
    SL_FOR_EACH (each, &registry->from_file)
        *SL_PUSH(&all) = (entry){listing_copy(&each->listing), sl_connector_spec_copy(&each->spec),
                                 registry->file_loads};
    const char *name;
    json_t *definition;
    json_object_foreach (stored, name, definition)
        add_stored(registry, &all, name, definition);
    SL_FOR_EACH (each, &all)
        each->listing.target = sl_stored_config_target(json_object_get(stored, each->listing.name));

    sl_monitor_lock(&registry->monitor);
    entries_free(&registry->all);
    registry->all = all;
    json_decref(registry->stored);
    registry->stored = json_incref(stored);
    sl_monitor_unlock(&registry->monitor);
    hand_out(registry);
    return SL_OK;
}

sl_listings sl_registry_list(sl_registry *registry, const char *name) {
    SL_LOCKED(&registry->monitor);
    sl_listings listings = {0};
    SL_FOR_EACH (each, &registry->all)
        if (name == NULL || strcmp(each->listing.name, name) == 0)
            *SL_PUSH(&listings) = listing_copy(&each->listing);
    return listings;
}

/* Changes. Each holds `changes`. ---------------------------------------------------------------*/

static void note(const char *name, sl_log_level level, const char *what) {
    sl_log(&(sl_log_scope){.connector = name}, level, "%s", what);
}

static json_t *erasure_of(sl_registry *registry, const char *name) {
    SL_LOCKED(&registry->monitor);
    json_t *changes = json_object();
    sl_stored_config_clear(changes, json_object_get(registry->stored, name));
    return changes;
}

sl_status sl_registry_catch_up(sl_registry *registry, int64_t wait_ms, sl_error *err) {
    SL_TRY(sl_store_catch_up(registry->setup.store, wait_ms, err));
    return sl_registry_refresh(registry, err);
}

static sl_change_result look_up(sl_registry *registry, const char *name, sl_listings *found,
                                sl_error *err) {
    if (sl_registry_catch_up(registry, CHANGE_WAIT_MS, err) != SL_OK)
        return SL_CHANGE_FAILED;
    *found = sl_registry_list(registry, name);
    return found->count > 0 ? SL_CHANGE_DONE : SL_CHANGE_NOT_FOUND;
}

static sl_change_result make(sl_registry *registry, const char *name, const json_t *changes,
                             const char *what, sl_error *err) {
    if (sl_store_define(registry->setup.store, name, changes, err) != SL_OK)
        return SL_CHANGE_FAILED;
    if (what != NULL)
        note(name, SL_LOG_INFO, what);
    return sl_registry_refresh(registry, err) == SL_OK ? SL_CHANGE_DONE : SL_CHANGE_FAILED;
}

sl_change_result sl_registry_refuse_file_connector(const char *name, sl_error *err) {
    sl_fail(err, SL_FATAL,
            "Connector %s is defined in the worker's configuration file. Change it there, and send "
            "the worker SIGHUP.",
            name);
    return SL_CHANGE_REFUSED;
}

static bool is_full(sl_registry *registry) {
    SL_LOCKED(&registry->monitor);
    return registry->all.count >= SL_MAX_CONNECTORS;
}

/* A config that cannot be made does not run, so it meets no other in a topic. */
static sl_status check_topics_differ(sl_registry *registry, const char *name, const json_t *flat,
                                     sl_error *err) {
    const sl_registry_setup *setup = &registry->setup;
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    if (sl_config_dialect_to_spec(flat, &setup->config->worker, setup->policy, &spec, err) != SL_OK)
        return SL_OK;
    SL_LOCKED(&registry->refreshing);
    SL_FOR_EACH (other, &registry->all) {
        SL_AUTO(sl_connector_config_free) sl_connector_config ours = {0};
        SL_AUTO(sl_connector_config_free) sl_connector_config theirs = {0};
        bool may_meet = sl_kafka_confuses_names(name, other->listing.name) ||
                        sl_route_reach_applies(&spec) || sl_route_reach_applies(&other->spec);
        sl_setting_error problem;
        if (may_meet && !sl_same_text(name, other->listing.name) &&
            sl_connector_config_make(&ours, setup->config, &spec, err) == SL_OK &&
            sl_connector_config_make(&theirs, setup->config, &other->spec, err) == SL_OK &&
            (sl_kafka_compare_topics(&ours, &theirs, &problem) != SL_OK ||
             sl_route_reach_check(&ours, &theirs, &problem) != SL_OK))
            return sl_setting_error_format(&problem, err);
    }
    return SL_OK;
}

sl_change_result sl_registry_define(sl_registry *registry, const json_t *flat, bool must_be_new,
                                    sl_target target, sl_error *err) {
    const char *name = json_string_value(json_object_get(flat, "name"));
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    if (look_up(registry, name, &found, err) == SL_CHANGE_FAILED)
        return SL_CHANGE_FAILED;
    bool is_new = found.count == 0;
    if (!is_new && (must_be_new || found.items->is_from_file))
        return must_be_new ? SL_CHANGE_EXISTS : sl_registry_refuse_file_connector(name, err);
    if (is_new && is_full(registry)) {
        sl_fail(err, SL_FATAL, "There can be %d connectors at most.", SL_MAX_CONNECTORS);
        return SL_CHANGE_REFUSED;
    }
    if (check_topics_differ(registry, name, flat, err) != SL_OK)
        return SL_CHANGE_REFUSED;
    json_auto_t *changes = json_object();
    if (is_new)
        sl_stored_config_set_target(changes, target);
    sl_stored_config_set(changes, flat, false);
    sl_change_result result =
        make(registry, name, changes,
             is_new ? "was created through the API" : "was configured through the API", err);
    return result == SL_CHANGE_DONE && is_new ? SL_CHANGE_CREATED : result;
}

sl_change_result sl_registry_delete(sl_registry *registry, const char *name, sl_error *err) {
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(registry, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    if (found.items->is_from_file)
        return sl_registry_refuse_file_connector(name, err);
    json_auto_t *changes = erasure_of(registry, name);
    return make(registry, name, changes, "was deleted through the API; its position is kept", err);
}

sl_change_result sl_registry_set_target(sl_registry *registry, const char *name, sl_target target,
                                        sl_error *err) {
    static const char *const verbs[] = {"was resumed through the API", "was paused through the API",
                                        "was stopped through the API"};
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(registry, name, &found, err);
    if (result != SL_CHANGE_DONE || found.items->target == target)
        return result;
    json_auto_t *changes = json_object();
    sl_stored_config_set_target(changes, target);
    return make(registry, name, changes, verbs[target], err);
}

sl_change_result sl_registry_restart(sl_registry *registry, const char *name, int task,
                                     sl_error *err) {
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(registry, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    json_auto_t *changes = json_object();
    sl_stored_config_set_restart(changes, task);
    return make(registry, name, changes, "is restarted through the API", err);
}

/* The file -------------------------------------------------------------------------------------*/

static entries entries_of(const sl_config_spec *file) {
    entries list = {0};
    SL_FOR_EACH (spec, &file->connectors)
        *SL_PUSH(&list) = (entry){.listing = {sl_connector_spec_name(spec), true, .task_count = 1,
                                              .flat = sl_flat_from_spec(spec)},
                                  .spec = sl_connector_spec_copy(spec)};
    return list;
}

/* A reload stamps each anew, so that all workers resolve its references again. */
static sl_status publish(sl_registry *registry, const sl_listing *written, bool is_reload,
                         sl_error *err) {
    SL_AUTO(sl_listings_free) sl_listings old = sl_registry_list(registry, written->name);
    if (!is_reload && old.count > 0 && old.items->is_from_file &&
        json_equal(old.items->flat, written->flat))
        return SL_OK;
    json_auto_t *changes = json_object();
    sl_stored_config_set(changes, written->flat, true);
    return sl_store_define(registry->setup.store, written->name, changes, err);
}

static sl_status reconcile(sl_registry *registry, const entries *written, bool is_reload,
                           sl_error *err) {
    bool is_clustered = sl_is_clustered(&registry->setup.config->worker);
    SL_AUTO(sl_listings_free) sl_listings before = sl_registry_list(registry, NULL);
    SL_FOR_EACH (old, &before) {
        bool is_written = find(written, old->name) != NULL;
        if (is_written && !old->is_from_file)
            note(old->name, SL_LOG_WARN,
                 "the configuration file's connector takes the place of one made through the API");
        /* A worker that joins with no connectors in its file has no opinion on them. */
        if (is_written || !old->is_from_file || (written->count == 0 && !is_reload))
            continue;
        json_auto_t *changes = erasure_of(registry, old->name);
        json_object_del(changes, SL_TARGET_KIND); /* So that a slip in one file undoes no pause. */
        SL_TRY(sl_store_define(registry->setup.store, old->name, changes, err));
        note(old->name, SL_LOG_INFO,
             "is no longer in the configuration file; its position is kept");
    }
    for (size_t i = 0; is_clustered && i < written->count; i++)
        SL_TRY(publish(registry, &written->items[i].listing, is_reload, err));
    return SL_OK;
}

static void keep_file(sl_registry *registry, const sl_config_spec *file) {
    SL_LOCKED(&registry->refreshing);
    entries_free(&registry->from_file);
    if (!sl_is_clustered(&registry->setup.config->worker))
        registry->from_file = entries_of(file);
    registry->file_loads++;
}

sl_status sl_registry_load_file(sl_registry *registry, const sl_config_spec *file, sl_error *err) {
    SL_LOCKED(&registry->changes);
    bool is_reload = registry->file_loads > 0;
    SL_AUTO(entries_free) entries written = entries_of(file);
    /* Not at a lone worker's start, where it would run what the file is about to replace. */
    if (sl_is_clustered(&registry->setup.config->worker))
        SL_TRY(sl_registry_catch_up(registry, CHANGE_WAIT_MS, err));
    SL_TRY(reconcile(registry, &written, is_reload, err));
    keep_file(registry, file);
    SL_TRY(sl_registry_refresh(registry, err));

    SL_AUTO(sl_listings_free) sl_listings all = sl_registry_list(registry, NULL);
    SL_FOR_EACH (each, &all) {
        SL_AUTO_FREE char *word = sl_shell_word(each->name);
        if (!is_reload && each->target != SL_TARGET_RUNNING)
            sl_log(&(sl_log_scope){.connector = each->name}, SL_LOG_WARN,
                   "is %s, as it was left; `spanline connectors resume %s` starts it",
                   sl_target_names[each->target], word);
    }
    return SL_OK;
}

/* Positions ------------------------------------------------------------------------------------*/

/* Works from a copy of the spec, since making a config reads files and loads plugins. */
static sl_status make_config(sl_registry *registry, const char *name, sl_connector_config *config,
                             sl_error *err) {
    sl_monitor_lock(&registry->monitor);
    const entry *found = find(&registry->all, name);
    SL_AUTO(sl_connector_spec_free)
    sl_connector_spec spec =
        found != NULL ? sl_connector_spec_copy(&found->spec) : (sl_connector_spec){0};
    sl_monitor_unlock(&registry->monitor);
    return sl_connector_config_make(config, registry->setup.config, &spec, err);
}

static sl_change_result move(sl_registry *registry, const char *name, sl_position_task *task,
                             void *context, sl_error *err) {
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(registry, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    bool is_stopped = found.items->target == SL_TARGET_STOPPED;
    if (!is_stopped || sl_worker_run_count(registry->setup.worker, name) > 0) {
        sl_fail(err, SL_FATAL,
                "Connectors must be in the STOPPED state before their offsets can be modified. %s",
                is_stopped ? "This one is still waiting for a sink to finish."
                           : "This can be done for the specified connector by issuing a 'PUT' "
                             "request to its /stop endpoint.");
        return SL_CHANGE_REFUSED;
    }
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    if (make_config(registry, name, &config, err) != SL_OK ||
        sl_store_claim(registry->setup.store, &(sl_claim){.connector = name}, &claimed, err) !=
            SL_OK ||
        task(context, &config, claimed, err) != SL_OK)
        return err->status == SL_FATAL ? SL_CHANGE_REFUSED : SL_CHANGE_FAILED;
    /* So that its tasks show the new position. */
    json_auto_t *changes = json_object();
    sl_stored_config_set_restart(changes, SL_ALL_TASKS);
    SL_AUTO(sl_saved_free) sl_saved read_back = {0};
    return sl_store_load(claimed, name, 0, &read_back, err) == SL_OK
               ? make(registry, name, changes, NULL, err)
               : SL_CHANGE_FAILED;
}

sl_change_result sl_registry_with_position(sl_registry *registry, const char *name, bool moves,
                                           sl_position_task *task, void *context, sl_error *err) {
    if (moves)
        return move(registry, name, task, context, err);
    SL_AUTO(sl_listings_free) sl_listings found = sl_registry_list(registry, name);
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    if (found.count == 0)
        return SL_CHANGE_NOT_FOUND;
    return make_config(registry, name, &config, err) == SL_OK &&
                   task(context, &config, registry->setup.store, err) == SL_OK
               ? SL_CHANGE_DONE
               : SL_CHANGE_FAILED;
}

sl_change_result sl_registry_restart_after(sl_registry *registry, const char *name,
                                           sl_position_task *task, void *context, sl_error *err) {
    SL_LOCKED(&registry->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(registry, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    if (make_config(registry, name, &config, err) != SL_OK ||
        task(context, &config, registry->setup.store, err) != SL_OK)
        return err->status == SL_FATAL ? SL_CHANGE_REFUSED : SL_CHANGE_FAILED;
    json_auto_t *changes = json_object();
    sl_stored_config_set_restart(changes, SL_ALL_TASKS);
    return make(registry, name, changes, NULL, err);
}
