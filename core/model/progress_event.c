#include "model/progress_event.h"

sl_child *sl_children_add(sl_children *children, sl_bytes token) {
    sl_child *child = SL_PUSH(children);
    *child = (sl_child){.token = sl_bytes_dup(token)};
    return child;
}

void sl_children_free(sl_children *children) {
    for (size_t i = 0; i < children->count; i++) {
        free(children->items[i].token);
        sl_string_list_free(&children->items[i].parents);
        sl_buffer_free(&children->items[i].cursor);
    }
    free(children->items);
    *children = (sl_children){0};
}

uint32_t sl_progress_events_add_partition(sl_progress_events *events, const char *token) {
    *SL_PUSH(&events->token_offsets) = events->tokens.size;
    sl_buffer_add(&events->tokens, (sl_bytes){token, strlen(token) + 1});
    return (uint32_t)events->token_offsets.count - 1;
}

void sl_progress_events_add_for_each(sl_progress_events *events, sl_progress_event event,
                                     const sl_string_list *others) {
    for (size_t i = 0; i < others->count; i++) {
        event.other = sl_progress_events_add_partition(events, others->items[i]);
        *SL_PUSH(&events->all) = event;
    }
}

void sl_progress_events_clear(sl_progress_events *events) {
    for (size_t i = 0; i < events->all.count; i++) {
        if (events->all.items[i].kind == SL_EVENT_ENDED) {
            sl_children_free(events->all.items[i].children);
            free(events->all.items[i].children);
        }
    }
    events->all.count = events->token_offsets.count = events->tokens.size = 0;
}

void sl_progress_events_free(sl_progress_events *events) {
    sl_progress_events_clear(events);
    free(events->all.items);
    free(events->token_offsets.items);
    sl_buffer_free(&events->tokens);
    *events = (sl_progress_events){0};
}
