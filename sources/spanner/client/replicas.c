#include "spanner/client/replicas.h"

#include <ctype.h>

#define REPLICA_TYPE(name)                                                                         \
    GOOGLE__SPANNER__V1__DIRECTED_READ_OPTIONS__REPLICA_SELECTION__TYPE__##name

static bool read_type(const char *text, struct sl_replica_selection *selection) {
    if (strcmp(text, "read-only") == 0)
        selection->message.type = REPLICA_TYPE(READ_ONLY);
    else if (strcmp(text, "read-write") == 0)
        selection->message.type = REPLICA_TYPE(READ_WRITE);
    return selection->message.type != REPLICA_TYPE(TYPE_UNSPECIFIED);
}

/* Spanner serves a location that it does not know from the nearest region, with no error. So only
 * what has a region's form passes: that catches a misspelt type, and a zone. */
static bool is_location(const char *text) {
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    size_t digits = strspn(text + size, "0123456789");
    return strcmp(text, "leader") == 0 || strcmp(text, "non-leader") == 0 ||
           (strchr(text, '-') != NULL && digits > 0 && text[size + digits] == '\0');
}

static bool read_selection(const char *written, struct sl_replica_selection *selection) {
    google__spanner__v1__directed_read_options__replica_selection__init(&selection->message);
    char *text = selection->location;
    size_t size = strlen(written);
    if (size >= sizeof selection->location)
        return false;
    /* Google's tools write READ_ONLY. */
    for (size_t i = 0; i <= size; i++)
        text[i] = (char)(written[i] == '_' ? '-' : tolower((unsigned char)written[i]));
    if (read_type(text, selection))
        return true;
    selection->message.location = strsep(&text, ":");
    return is_location(selection->location) && (text == NULL || read_type(text, selection));
}

static sl_status check_list(const char *setting, sl_strings list, sl_setting_error *err) {
    if (list.count > SL_MAX_REPLICA_SELECTIONS)
        return sl_fail_setting(err, setting, "Spanner takes %d at most", SL_MAX_REPLICA_SELECTIONS);
    struct sl_replica_selection selection;
    for (size_t i = 0; i < list.count; i++)
        if (!read_selection(list.items[i], &selection))
            return sl_fail_setting(err, setting,
                                   "write item %zu as LOCATION, TYPE or LOCATION:TYPE. A location "
                                   "is a region such as us-east1, leader or non-leader, and a type "
                                   "is read-only or read-write",
                                   i + 1);
    return SL_OK;
}

sl_status sl_replica_config_validate(const sl_replica_config *config, sl_setting_error *err) {
    if (config->included.count > 0 && config->excluded.count > 0)
        return sl_fail_setting(err, "exclude_replicas",
                               "Spanner takes either this or replicas; remove one");
    if (!config->fails_over && config->included.count == 0)
        return sl_fail_setting(err, "replica_failover",
                               "it applies only to replicas; set that, or remove this");
    SL_TRY(check_list("replicas", config->included, err));
    return check_list("exclude_replicas", config->excluded, err);
}

Google__Spanner__V1__DirectedReadOptions *sl_directed_read_fill(sl_directed_read *read,
                                                                const sl_replica_config *config) {
    sl_strings list = config->included.count > 0 ? config->included : config->excluded;
    if (list.count == 0)
        return NULL;
    for (size_t i = 0; i < list.count; i++) {
        SL_ASSERT(read_selection(list.items[i], &read->selections[i]));
        read->list[i] = &read->selections[i].message;
    }
    Google__Spanner__V1__DirectedReadOptions *options = &read->options;
    google__spanner__v1__directed_read_options__init(options);
    if (config->included.count > 0) {
        google__spanner__v1__directed_read_options__include_replicas__init(&read->included);
        read->included.replica_selections = read->list;
        read->included.n_replica_selections = list.count;
        read->included.auto_failover_disabled = !config->fails_over;
        options->replicas_case =
            GOOGLE__SPANNER__V1__DIRECTED_READ_OPTIONS__REPLICAS_INCLUDE_REPLICAS;
        options->include_replicas = &read->included;
    } else {
        google__spanner__v1__directed_read_options__exclude_replicas__init(&read->excluded);
        read->excluded.replica_selections = read->list;
        read->excluded.n_replica_selections = list.count;
        options->replicas_case =
            GOOGLE__SPANNER__V1__DIRECTED_READ_OPTIONS__REPLICAS_EXCLUDE_REPLICAS;
        options->exclude_replicas = &read->excluded;
    }
    return options;
}
