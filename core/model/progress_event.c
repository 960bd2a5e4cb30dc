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

sl_progress_event sl_progress_event_copy(const sl_progress_event *event) {
    sl_progress_event copy = *event;
    if (event->kind != SL_EVENT_ENDED)
        return copy;
    copy.children = sl_alloc(sizeof *copy.children);
    SL_FOR_EACH (child, event->children) {
        sl_child *added = sl_children_add(copy.children, sl_text(child->token));
        added->parents = sl_string_list_copy(&child->parents);
        sl_buffer_add(&added->cursor, sl_buffer_bytes(&child->cursor));
    }
    return copy;
}

void sl_progress_event_free(sl_progress_event *event) {
    if (event->kind != SL_EVENT_ENDED)
        return;
    sl_children_free(event->children);
    free(event->children);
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
    SL_FOR_EACH (event, &events->all)
        sl_progress_event_free(event);
    events->all.count = events->token_offsets.count = events->tokens.size = 0;
}

void sl_progress_events_free(sl_progress_events *events) {
    sl_progress_events_clear(events);
    free(events->all.items);
    free(events->token_offsets.items);
    sl_buffer_free(&events->tokens);
    *events = (sl_progress_events){0};
}
