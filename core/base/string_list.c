#include "base/string_list.h"

#include <string.h>

void sl_string_list_add(sl_string_list *list, sl_bytes text) {
    char *copy = *SL_PUSH(list) = sl_alloc(text.size + 1);
    if (text.size > 0)
        memcpy(copy, text.data, text.size);
}

bool sl_string_list_has(const sl_string_list *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

sl_string_list sl_string_list_copy(const sl_string_list *list) {
    sl_string_list copy = {0};
    for (size_t i = 0; i < list->count; i++)
        *SL_PUSH(&copy) = sl_strdup(list->items[i]);
    return copy;
}

void sl_string_list_free(sl_string_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (sl_string_list){0};
}

static int compare_items(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void sl_string_list_sort(sl_string_list *list) {
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

bool sl_sorted_list_has(const sl_string_list *list, const char *text) {
    return list->count > 0 &&
           bsearch(&text, list->items, list->count, sizeof *list->items, compare_items) != NULL;
}
