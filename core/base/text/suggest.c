#include "base/text/suggest.h"

#include <ctype.h>

enum { MAX_NAME_BYTES = 64, MAX_LISTED_BYTES = 600 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, without regard to case. */
static size_t edit_distance(sl_bytes a, sl_bytes b) {
    uint8_t cost[MAX_NAME_BYTES + 1][MAX_NAME_BYTES + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = SL_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best =
                    SL_MIN(best, cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                best = SL_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.size][b.size];
}

void sl_suggestion_offer(sl_suggestion *suggestion, const char *name) {
    sl_buffer *known = &suggestion->known;
    if (known->size < MAX_LISTED_BYTES) {
        sl_buffer_printf(known, "%s%s", known->size > 0 ? ", " : "", name);
        if (known->size >= MAX_LISTED_BYTES)
            sl_buffer_add(known, SL_LITERAL(", ..."));
    }

    sl_bytes typed = sl_text(suggestion->typed), offered = sl_text(name);
    if (typed.size > MAX_NAME_BYTES || offered.size > MAX_NAME_BYTES)
        return;
    size_t distance = edit_distance(typed, offered);
    bool is_near = distance <= (SL_MAX(typed.size, offered.size) + 1) / 3;
    if (is_near && (suggestion->nearest == NULL || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

const char *sl_suggestion_hint(sl_suggestion *suggestion) {
    suggestion->hint.size = 0;
    if (suggestion->nearest != NULL)
        sl_buffer_printf(&suggestion->hint, "did you mean \"%s\"?", suggestion->nearest);
    else if (suggestion->known.size > 0)
        sl_buffer_printf(&suggestion->hint, "use one of: %s", sl_buffer_text(&suggestion->known));
    else
        sl_buffer_printf(&suggestion->hint, "there are none");
    return sl_buffer_text(&suggestion->hint);
}

void sl_suggestion_free(sl_suggestion *suggestion) {
    sl_buffer_free(&suggestion->known);
    sl_buffer_free(&suggestion->hint);
}
