#include "admin/reloads.h"

#include "admin/request.h"
#include "config/connect_properties.h"

void sl_reloads_note(sl_admin *admin, const char *error) {
    SL_LOCKED(&admin->monitor);
    admin->reload_failures += error != NULL;
    json_decref(admin->failed_reload);
    admin->failed_reload =
        error != NULL
            ? json_pack("{s:o,s:o,s:o}", "worker_id", sl_json_text(admin->worker_id), "time",
                        sl_json_time(sl_clock_wall()), "error", sl_json_text(error))
            : NULL;
}

void sl_reloads_add_report(sl_admin *admin, json_t *reports) {
    SL_LOCKED(&admin->monitor);
    if (admin->failed_reload != NULL)
        json_array_append_new(
            reports, json_pack("{s:o}", "failed_reload", json_deep_copy(admin->failed_reload)));
}

json_t *sl_reloads_failed(sl_admin *admin) {
    json_auto_t *reports = json_array();
    if (admin->cluster != NULL)
        sl_cluster_add_reports(admin->cluster, reports);
    size_t heard = json_array_size(reports);
    sl_reloads_add_report(admin, reports);
    json_t *failures = json_array();
    for (size_t i = 0; i < json_array_size(reports); i++) {
        json_t *failure = json_object_get(json_array_get(reports, i), "failed_reload");
        /* What the cluster has of this worker may be out of date. */
        if (failure != NULL &&
            (i >= heard || !sl_same_text(sl_flat_get(failure, "worker_id"), admin->worker_id)))
            json_array_append(failures, failure);
    }
    return failures;
}

void sl_reloads_take_up_edits(sl_admin *admin, const char *connector) {
    SL_AUTO(sl_listings_free) sl_listings found = sl_registry_list(admin->registry, connector);
    if (found.count > 0 && found.items->is_from_file)
        admin->reload_if_edited(admin->reloader);
}
