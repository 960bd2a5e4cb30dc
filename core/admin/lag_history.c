#include "admin/lag_history.h"

#include <string.h>

#include "base/os/clock.h"

enum { POINTS = 600 };

typedef struct point {
    int64_t time_ms;
    double lag_seconds; /* Negative if it is not known. */
    double changes_per_second;
} point;

typedef struct sl_lag_series {
    char *connector;
    bool is_current;
    size_t count;
    point ring[POINTS];
} series;

static void drop_stale(sl_lag_history *history) {
    size_t kept = 0;
    for (size_t i = 0; i < history->count; i++) {
        series *each = history->items[i];
        if (each->is_current) {
            each->is_current = false;
            history->items[kept++] = each;
        } else {
            free(each->connector);
            free(each);
        }
    }
    history->count = kept;
}

void sl_lag_history_free(sl_lag_history *history) {
    drop_stale(history);
    free(history->items);
}

static series *find(const sl_lag_history *history, const char *connector) {
    SL_FOR_EACH (each, history)
        if (strcmp((*each)->connector, connector) == 0)
            return *each;
    return NULL;
}

void sl_lag_history_add(sl_lag_history *history, const json_t *connectors) {
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i),
                     *lag = json_object_get(connector, "lag_seconds");
        const char *name = json_string_value(json_object_get(connector, "name"));
        series *own = find(history, name);
        if (own == NULL) {
            own = *SL_PUSH(history) = sl_alloc(sizeof *own);
            own->connector = sl_strdup(name);
        }
        own->is_current = true;
        own->ring[own->count++ % POINTS] = (point){
            sl_clock_wall() / SL_MILLISECOND, json_is_number(lag) ? json_number_value(lag) : -1,
            json_number_value(json_object_get(connector, "changes_per_second"))};
    }
    drop_stale(history);
}

json_t *sl_lag_history_of(const sl_lag_history *history, const char *connector) {
    const series *own = find(history, connector);
    size_t count = own != NULL ? own->count : 0;
    json_t *points = json_array();
    for (size_t i = count - SL_MIN(count, POINTS); i < count; i++) {
        const point *each = &own->ring[i % POINTS];
        json_array_append_new(
            points, json_pack("{s:I,s:o,s:f}", "time", (json_int_t)each->time_ms, "lag_seconds",
                              each->lag_seconds >= 0 ? json_real(each->lag_seconds) : json_null(),
                              "changes_per_second", each->changes_per_second));
    }
    return points;
}
