/* A growable list that owns its strings. A zeroed one is empty. Thread: one user at a time. */
#pragma once

#include "base/memory.h"

typedef SL_VECTOR(char *) sl_string_list;

void sl_string_list_add(sl_string_list *list, sl_bytes text);
bool sl_string_list_has(const sl_string_list *list, const char *text);
sl_string_list sl_string_list_copy(const sl_string_list *list);
void sl_string_list_free(sl_string_list *list);

/* Sorts bytewise, for sl_sorted_list_has. */
void sl_string_list_sort(sl_string_list *list);
bool sl_sorted_list_has(const sl_string_list *list, const char *text);
