#include "engine/connectors/registry.h"

#include "config/connect_properties.h"
#include "config/kafka_defaults.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"

enum { CHANGE_WAIT_MS = 15000 };

typedef struct entry {
    sl_listing listing;
    sl_connector_spec spec;
    uint64_t config_stamp;
} entry;

typedef SL_VECTOR(entry) entries;

struct sl_roster {
    sl_roster_setup setup;
    sl_monitor changes; /* Held through a change, which may wait for the store. Taken first. */

    sl_monitor monitor; /* Guards the rest. */
    entries from_file;  /* A lone worker's, which are never stored, since they may hold secrets. */
    entries all;
    json_t *stored;
    uint64_t file_loads;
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

sl_roster *sl_roster_new(sl_roster_setup setup) {
    sl_roster *roster = sl_alloc(sizeof *roster);
    roster->setup = setup;
    sl_monitor_init(&roster->changes);
    sl_monitor_init(&roster->monitor);
    return roster;
}

void sl_roster_free(sl_roster **pointer) {
    sl_roster *roster = *pointer;
    if (roster == NULL)
        return;
    entries_free(&roster->from_file);
    entries_free(&roster->all);
    json_decref(roster->stored);
    sl_monitor_destroy(&roster->changes);
    sl_monitor_destroy(&roster->monitor);
    free(roster);
    *pointer = NULL;
}

/* From the store to the worker. All of this requires the monitor. ------------------------------*/

static uint32_t task_count_of(const sl_config *config, const json_t *flat) {
    const char *type = sl_posted_source_type(flat),
               *text = json_string_value(json_object_get(flat, "tasks.max"));
    int64_t tasks;
    if (type == NULL || text == NULL || !sl_bytes_to_int64(sl_bytes_trim(sl_text(text)), &tasks))
        return 1;
    return sl_task_count(&config->worker, sl_config_source_type(config, type), tasks);
}

static void add_stored(sl_roster *roster, const char *name, const json_t *stored) {
    bool is_from_file;
    json_t *flat =
        find(&roster->all, name) == NULL ? sl_definition_config(stored, &is_from_file) : NULL;
    if (flat == NULL)
        return;
    entry *added = SL_PUSH(&roster->all);
    *added =
        (entry){.listing = {sl_strdup(name), is_from_file,
                            .task_count = task_count_of(roster->setup.config, flat), .flat = flat},
                .config_stamp = sl_definition_config_stamp(stored)};
    sl_error err;
    if (sl_posted_to_spec(flat, &roster->setup.config->worker,
                          is_from_file ? NULL : roster->setup.policy, &added->spec,
                          &err) != SL_OK) {
        sl_connector_spec_free(&added->spec);
        added->spec.defect = sl_strdup(err.message); /* It fails to start, and can be deleted. */
    }
}

static void hand_out(const sl_roster *roster) {
    const sl_roster_setup *setup = &roster->setup;
    SL_VECTOR(sl_duty) duties = {0};
    SL_FOR_EACH (each, &roster->all) {
        const sl_listing *listing = &each->listing;
        for (uint32_t task = 0; task < listing->task_count; task++)
            if (setup->is_assigned == NULL || setup->is_assigned(setup->context, listing, task))
                *SL_PUSH(&duties) =
                    (sl_duty){listing->name,
                              task,
                              listing->target,
                              &each->spec,
                              each->config_stamp,
                              sl_definition_restart_stamp(
                                  json_object_get(roster->stored, listing->name), task)};
    }
    sl_worker_apply(setup->worker, duties.items, duties.count);
    free(duties.items);
}

sl_status sl_roster_refresh(sl_roster *roster, sl_error *err) {
    SL_LOCKED(&roster->monitor);
    json_auto_t *stored = json_object();
    SL_TRY(sl_store_load_definitions(roster->setup.store, stored, err));
    json_decref(roster->stored);
    roster->stored = json_incref(stored);

    entries_free(&roster->all);
    SL_FOR_EACH (each, &roster->from_file)
        *SL_PUSH(&roster->all) = (entry){listing_copy(&each->listing),
                                         sl_connector_spec_copy(&each->spec), roster->file_loads};
    const char *name;
    json_t *definition;
    json_object_foreach (stored, name, definition)
        add_stored(roster, name, definition);
    SL_FOR_EACH (each, &roster->all)
        each->listing.target = sl_definition_target(json_object_get(stored, each->listing.name));
    hand_out(roster);
    return SL_OK;
}

sl_listings sl_roster_list(sl_roster *roster, const char *name) {
    SL_LOCKED(&roster->monitor);
    sl_listings listings = {0};
    SL_FOR_EACH (each, &roster->all)
        if (name == NULL || strcmp(each->listing.name, name) == 0)
            *SL_PUSH(&listings) = listing_copy(&each->listing);
    return listings;
}

/* Changes. Each holds `changes`. ---------------------------------------------------------------*/

static void note(const char *name, sl_log_level level, const char *what) {
    sl_log(&(sl_log_scope){.connector = name}, level, "%s", what);
}

static json_t *erasure_of(sl_roster *roster, const char *name) {
    SL_LOCKED(&roster->monitor);
    json_t *changes = json_object();
    sl_definition_clear(changes, json_object_get(roster->stored, name));
    return changes;
}

sl_status sl_roster_catch_up(sl_roster *roster, int64_t wait_ms, sl_error *err) {
    SL_TRY(sl_store_catch_up(roster->setup.store, wait_ms, err));
    return sl_roster_refresh(roster, err);
}

static sl_change_result look_up(sl_roster *roster, const char *name, sl_listings *found,
                                sl_error *err) {
    if (sl_roster_catch_up(roster, CHANGE_WAIT_MS, err) != SL_OK)
        return SL_CHANGE_FAILED;
    *found = sl_roster_list(roster, name);
    return found->count > 0 ? SL_CHANGE_DONE : SL_CHANGE_NOT_FOUND;
}

static sl_change_result make(sl_roster *roster, const char *name, const json_t *changes,
                             const char *what, sl_error *err) {
    if (sl_store_define(roster->setup.store, name, changes, err) != SL_OK)
        return SL_CHANGE_FAILED;
    if (what != NULL)
        note(name, SL_LOG_INFO, what);
    return sl_roster_refresh(roster, err) == SL_OK ? SL_CHANGE_DONE : SL_CHANGE_FAILED;
}

sl_change_result sl_roster_refuse_file_connector(const char *name, sl_error *err) {
    sl_fail(err, SL_FATAL,
            "Connector %s is defined in the worker's configuration file. Change it there, and send "
            "the worker SIGHUP.",
            name);
    return SL_CHANGE_REFUSED;
}

static bool is_full(sl_roster *roster) {
    SL_LOCKED(&roster->monitor);
    return roster->all.count >= SL_MAX_CONNECTORS;
}

/* A config that cannot be made does not run, so it meets no other in a topic. */
static sl_status check_topics_differ(sl_roster *roster, const char *name, const json_t *flat,
                                     sl_error *err) {
    const sl_roster_setup *setup = &roster->setup;
    SL_LOCKED(&roster->monitor);
    SL_FOR_EACH (other, &roster->all) {
        SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
        SL_AUTO(sl_connector_config_free) sl_connector_config ours = {0};
        SL_AUTO(sl_connector_config_free) sl_connector_config theirs = {0};
        if (sl_kafka_confuses_names(name, other->listing.name) &&
            sl_posted_to_spec(flat, &setup->config->worker, setup->policy, &spec, err) == SL_OK &&
            sl_connector_config_make(&ours, setup->config, &spec, err) == SL_OK &&
            sl_connector_config_make(&theirs, setup->config, &other->spec, err) == SL_OK)
            SL_TRY(sl_kafka_check_topics_differ(&ours, &theirs, err));
    }
    return SL_OK;
}

sl_change_result sl_roster_define(sl_roster *roster, const json_t *flat, bool must_be_new,
                                  sl_target target, sl_error *err) {
    const char *name = json_string_value(json_object_get(flat, "name"));
    SL_LOCKED(&roster->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    if (look_up(roster, name, &found, err) == SL_CHANGE_FAILED)
        return SL_CHANGE_FAILED;
    bool is_new = found.count == 0;
    if (!is_new && (must_be_new || found.items->is_from_file))
        return must_be_new ? SL_CHANGE_EXISTS : sl_roster_refuse_file_connector(name, err);
    if (is_new && is_full(roster)) {
        sl_fail(err, SL_FATAL, "There can be %d connectors at most.", SL_MAX_CONNECTORS);
        return SL_CHANGE_REFUSED;
    }
    if (check_topics_differ(roster, name, flat, err) != SL_OK)
        return SL_CHANGE_REFUSED;
    json_auto_t *changes = json_object();
    if (is_new)
        sl_definition_set_target(changes, target);
    sl_definition_set_config(changes, flat, false);
    sl_change_result result =
        make(roster, name, changes,
             is_new ? "was created through the API" : "was configured through the API", err);
    return result == SL_CHANGE_DONE && is_new ? SL_CHANGE_CREATED : result;
}

sl_change_result sl_roster_delete(sl_roster *roster, const char *name, sl_error *err) {
    SL_LOCKED(&roster->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(roster, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    if (found.items->is_from_file)
        return sl_roster_refuse_file_connector(name, err);
    json_auto_t *changes = erasure_of(roster, name);
    return make(roster, name, changes, "was deleted through the API; its position is kept", err);
}

sl_change_result sl_roster_set_target(sl_roster *roster, const char *name, sl_target target,
                                      sl_error *err) {
    static const char *const verbs[] = {"was resumed through the API", "was paused through the API",
                                        "was stopped through the API"};
    SL_LOCKED(&roster->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(roster, name, &found, err);
    if (result != SL_CHANGE_DONE || found.items->target == target)
        return result;
    json_auto_t *changes = json_object();
    sl_definition_set_target(changes, target);
    return make(roster, name, changes, verbs[target], err);
}

sl_change_result sl_roster_restart(sl_roster *roster, const char *name, int task, sl_error *err) {
    SL_LOCKED(&roster->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(roster, name, &found, err);
    json_auto_t *changes = json_object();
    sl_definition_set_restart(changes, task);
    return result == SL_CHANGE_DONE
               ? make(roster, name, changes, "is restarted through the API", err)
               : result;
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
static sl_status publish(sl_roster *roster, const sl_listing *written, bool is_reload,
                         sl_error *err) {
    SL_AUTO(sl_listings_free) sl_listings old = sl_roster_list(roster, written->name);
    if (!is_reload && old.count > 0 && old.items->is_from_file &&
        json_equal(old.items->flat, written->flat))
        return SL_OK;
    json_auto_t *changes = json_object();
    sl_definition_set_config(changes, written->flat, true);
    return sl_store_define(roster->setup.store, written->name, changes, err);
}

static sl_status reconcile(sl_roster *roster, const entries *written, bool is_reload,
                           sl_error *err) {
    bool is_clustered = sl_is_clustered(&roster->setup.config->worker);
    SL_AUTO(sl_listings_free) sl_listings before = sl_roster_list(roster, NULL);
    SL_FOR_EACH (old, &before) {
        bool is_written = find(written, old->name) != NULL;
        if (is_written && !old->is_from_file)
            note(old->name, SL_LOG_WARN,
                 "the configuration file's connector takes the place of one made through the API");
        /* A worker that joins with no connectors in its file has no opinion on them. */
        if (is_written || !old->is_from_file || (written->count == 0 && !is_reload))
            continue;
        json_auto_t *changes = erasure_of(roster, old->name);
        json_object_del(changes, SL_TARGET_KIND); /* So that a slip in one file undoes no pause. */
        SL_TRY(sl_store_define(roster->setup.store, old->name, changes, err));
        note(old->name, SL_LOG_INFO,
             "is no longer in the configuration file; its position is kept");
    }
    for (size_t i = 0; is_clustered && i < written->count; i++)
        SL_TRY(publish(roster, &written->items[i].listing, is_reload, err));
    return SL_OK;
}

static void keep_file(sl_roster *roster, const sl_config_spec *file) {
    SL_LOCKED(&roster->monitor);
    entries_free(&roster->from_file);
    if (!sl_is_clustered(&roster->setup.config->worker))
        roster->from_file = entries_of(file);
    roster->file_loads++;
}

sl_status sl_roster_load_file(sl_roster *roster, const sl_config_spec *file, sl_error *err) {
    SL_LOCKED(&roster->changes);
    bool is_reload = roster->file_loads > 0;
    SL_AUTO(entries_free) entries written = entries_of(file);
    /* Not at a lone worker's start, where it would run what the file is about to replace. */
    if (sl_is_clustered(&roster->setup.config->worker))
        SL_TRY(sl_roster_catch_up(roster, CHANGE_WAIT_MS, err));
    SL_TRY(reconcile(roster, &written, is_reload, err));
    keep_file(roster, file);
    SL_TRY(sl_roster_refresh(roster, err));

    SL_AUTO(sl_listings_free) sl_listings all = sl_roster_list(roster, NULL);
    SL_FOR_EACH (each, &all)
        if (!is_reload && each->target != SL_TARGET_RUNNING)
            sl_log(&(sl_log_scope){.connector = each->name}, SL_LOG_WARN,
                   "is %s, as it was left; `spanline connectors resume` starts it",
                   sl_target_names[each->target]);
    return SL_OK;
}

/* Positions ------------------------------------------------------------------------------------*/

static sl_status make_config(sl_roster *roster, const char *name, sl_connector_config *config,
                             sl_error *err) {
    SL_LOCKED(&roster->monitor);
    const entry *found = find(&roster->all, name);
    return sl_connector_config_make(config, roster->setup.config,
                                    found != NULL ? &found->spec : &(sl_connector_spec){0}, err);
}

static sl_change_result move(sl_roster *roster, const char *name, sl_position_task *task,
                             void *context, sl_error *err) {
    SL_LOCKED(&roster->changes);
    SL_AUTO(sl_listings_free) sl_listings found = {0};
    sl_change_result result = look_up(roster, name, &found, err);
    if (result != SL_CHANGE_DONE)
        return result;
    bool is_stopped = found.items->target == SL_TARGET_STOPPED;
    if (!is_stopped || sl_worker_run_count(roster->setup.worker, name) > 0) {
        sl_fail(err, SL_FATAL,
                "Connectors must be in the STOPPED state before their offsets can be modified. %s",
                is_stopped ? "This one is still waiting for a sink to finish."
                           : "This can be done for the specified connector by issuing a 'PUT' "
                             "request to its /stop endpoint.");
        return SL_CHANGE_REFUSED;
    }
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    if (make_config(roster, name, &config, err) != SL_OK ||
        sl_store_claim(roster->setup.store, &(sl_claim){.connector = name}, &claimed, err) !=
            SL_OK ||
        task(context, &config, claimed, err) != SL_OK)
        return err->status == SL_FATAL ? SL_CHANGE_REFUSED : SL_CHANGE_FAILED;
    /* So that its tasks show the new position. */
    json_auto_t *changes = json_object();
    sl_definition_set_restart(changes, SL_ALL_TASKS);
    SL_AUTO(sl_saved_free) sl_saved read_back = {0};
    return sl_store_load(claimed, name, 0, &read_back, err) == SL_OK
               ? make(roster, name, changes, NULL, err)
               : SL_CHANGE_FAILED;
}

sl_change_result sl_roster_with_position(sl_roster *roster, const char *name, bool moves,
                                         sl_position_task *task, void *context, sl_error *err) {
    if (moves)
        return move(roster, name, task, context, err);
    SL_AUTO(sl_listings_free) sl_listings found = sl_roster_list(roster, name);
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    if (found.count == 0)
        return SL_CHANGE_NOT_FOUND;
    return make_config(roster, name, &config, err) == SL_OK &&
                   task(context, &config, roster->setup.store, err) == SL_OK
               ? SL_CHANGE_DONE
               : SL_CHANGE_FAILED;
}
