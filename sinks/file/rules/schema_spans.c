#include "schema_spans.h"

void schema_spans_free(schema_spans *list) {
    free(list->spans);
    *list = (schema_spans){0};
}

/* The text counts too, since a fingerprint leaves out logical types. */
static bool same_schema(const sl_schema *a, const sl_schema *b) {
    return a == b || (a->fingerprint == b->fingerprint && sl_bytes_equal(a->json, b->json));
}

static size_t count_begun(const schema_spans *list, int64_t micros) {
    size_t count = list->count;
    while (count > 0 && list->spans[count - 1].since_micros > micros)
        count--;
    return count;
}

static void remove_spans(schema_spans *list, size_t first, size_t count) {
    list->count -= count;
    memmove(&list->spans[first], &list->spans[first + count],
            (list->count - first) * sizeof(schema_span));
}

static size_t least_recently_used(const schema_spans *list) {
    size_t least = 0;
    for (size_t i = 1; i < list->count; i++)
        if (list->spans[i].last_used < list->spans[least].last_used)
            least = i;
    return least;
}

static placement add_span(schema_spans *list, const sl_schema *schema, int64_t micros) {
    bool is_full = list->count == SCHEMA_SPANS_MAX;
    if (is_full)
        remove_spans(list, least_recently_used(list), 1);
    size_t at = count_begun(list, micros), later = list->count++ - at;
    list->spans = sl_realloc(list->spans, list->count * sizeof(schema_span));
    schema_span *span = &list->spans[at];
    memmove(span + 1, span, later * sizeof *span);
    *span = (schema_span){schema, micros, ++list->records};
    return (placement){.span = at, .spans_moved = is_full || later > 0};
}

static placement join_span(schema_spans *list, size_t index, int64_t micros) {
    schema_span *span = &list->spans[index];
    span->since_micros = SL_MIN(span->since_micros, micros);
    span->last_used = ++list->records;
    return (placement){.span = index};
}

placement schema_spans_search(schema_spans *list, const sl_schema *schema, int64_t micros) {
    size_t begun = count_begun(list, micros);
    if (begun > 0 && same_schema(list->spans[begun - 1].schema, schema))
        return join_span(list, begun - 1, micros);
    /* The next span may have begun earlier than its records have shown so far. */
    if (begun < list->count && same_schema(list->spans[begun].schema, schema))
        return join_span(list, begun, micros);
    return add_span(list, schema, micros);
}

void schema_spans_roll(schema_spans *list) {
    size_t idle = 0;
    while (idle < list->count && list->spans[idle].last_used <= list->records_at_roll)
        idle++;
    if (idle > 0)
        remove_spans(list, 0, idle);
    list->records_at_roll = list->records;
}
