#include "spanner/client/options.h"

#include <stdio.h>
#include <strings.h>

#include "base/text/quantity.h"

#define HOUR_MS INT64_C(3600000)
#define WEEK_MS (HOUR_MS * 24 * 7)
#define LONGEST_RETENTION_MS (520 * WEEK_MS) /* So that it fits an sl_time. */

const char *const sl_exclusion_names[] = {"exclude_insert",      "exclude_update",
                                          "exclude_delete",      "exclude_ttl_deletes",
                                          "allow_txn_exclusion", NULL};

char *sl_exclusions_format(sl_exclusions exclusions, const char *before, const char *after) {
    sl_buffer out = {0};
    for (size_t i = 0; sl_exclusion_names[i] != NULL; i++)
        if (exclusions & 1u << i)
            sl_buffer_printf(&out, "%s%s%s%s", out.size > 0 ? ", " : "", before,
                             sl_exclusion_names[i], after);
    return sl_buffer_text(&out);
}

sl_live_options sl_live_options_defaults(void) {
    return (sl_live_options){.retention_ms = WEEK_MS,
                             .version_retention_ms = HOUR_MS,
                             .capture_type = "OLD_AND_NEW_VALUES"};
}

static void read_period(const char *value, int64_t *period_ms) {
    int64_t ms;
    if (sl_duration_parse(sl_text(value), &ms))
        *period_ms = SL_MIN(ms, LONGEST_RETENTION_MS);
}

void sl_live_options_set(sl_live_options *options, const char *name, const char *value) {
    if (strcasecmp(name, "retention_period") == 0)
        read_period(value, &options->retention_ms);
    else if (strcasecmp(name, "version_retention_period") == 0)
        read_period(value, &options->version_retention_ms);
    else if (strcasecmp(name, "value_capture_type") == 0)
        snprintf(options->capture_type, sizeof options->capture_type, "%s", value);
    /* A spelling that is not known counts as set. */
    for (size_t i = 0; sl_exclusion_names[i] != NULL; i++)
        if (strcasecmp(name, sl_exclusion_names[i]) == 0 && strcasecmp(value, "false") != 0)
            options->exclusions |= 1u << i;
}
