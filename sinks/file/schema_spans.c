#include "schema_spans.h"

void timeline_free(schema_timeline *timeline) {
    free(timeline->spans);
    *timeline = (schema_timeline){0};
}

/* The text counts too, since a fingerprint leaves out logical types. */
static bool same_schema(const sl_schema *a, const sl_schema *b) {
    return a == b || (a->fingerprint == b->fingerprint && sl_bytes_equal(a->json, b->json));
}

static size_t count_begun(const schema_timeline *timeline, int64_t micros) {
    size_t count = timeline->count;
    while (count > 0 && timeline->spans[count - 1].since_micros > micros)
        count--;
    return count;
}

static void remove_spans(schema_timeline *timeline, size_t first, size_t count) {
    timeline->count -= count;
    memmove(&timeline->spans[first], &timeline->spans[first + count],
            (timeline->count - first) * sizeof(schema_span));
}

static size_t least_recently_used(const schema_timeline *timeline) {
    size_t least = 0;
    for (size_t i = 1; i < timeline->count; i++)
        if (timeline->spans[i].last_used < timeline->spans[least].last_used)
            least = i;
    return least;
}

static placement add_span(schema_timeline *timeline, const sl_schema *schema, int64_t micros) {
    bool is_full = timeline->count == TIMELINE_MAX_SPANS;
    if (is_full)
        remove_spans(timeline, least_recently_used(timeline), 1);
    size_t at = count_begun(timeline, micros), later = timeline->count++ - at;
    timeline->spans = sl_realloc(timeline->spans, timeline->count * sizeof(schema_span));
    schema_span *span = &timeline->spans[at];
    memmove(span + 1, span, later * sizeof *span);
    *span = (schema_span){schema, micros, ++timeline->records};
    return (placement){.span = at, .spans_moved = is_full || later > 0};
}

static placement join_span(schema_timeline *timeline, size_t index, int64_t micros) {
    schema_span *span = &timeline->spans[index];
    span->since_micros = SL_MIN(span->since_micros, micros);
    span->last_used = ++timeline->records;
    return (placement){.span = index};
}

placement timeline_search(schema_timeline *timeline, const sl_schema *schema, int64_t micros) {
    size_t begun = count_begun(timeline, micros);
    if (begun > 0 && same_schema(timeline->spans[begun - 1].schema, schema))
        return join_span(timeline, begun - 1, micros);
    /* The next span may have begun earlier than its records have shown so far. */
    if (begun < timeline->count && same_schema(timeline->spans[begun].schema, schema))
        return join_span(timeline, begun, micros);
    return add_span(timeline, schema, micros);
}

void timeline_roll(schema_timeline *timeline) {
    size_t idle = 0;
    while (idle < timeline->count && timeline->spans[idle].last_used <= timeline->records_at_roll)
        idle++;
    if (idle > 0)
        remove_spans(timeline, 0, idle);
    timeline->records_at_roll = timeline->records;
}
