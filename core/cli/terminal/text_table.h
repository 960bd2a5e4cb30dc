/* Text laid out for people. All that goes in is made printable, so what a worker says can neither
 * forge a line nor drive the terminal. Thread: one user at a time. */
#pragma once

#include "base/bytes.h"

typedef enum sl_tone { SL_PLAIN, SL_STRONG, SL_FAINT, SL_GOOD, SL_WARNING, SL_BAD } sl_tone;

/* A zeroed page is empty, has no colour, and lets lines be of any length. */
typedef struct sl_page {
    bool has_colour;
    size_t width; /* Longer lines are cut, and paragraphs are wrapped. */
    size_t column;
    sl_buffer text;
} sl_page;

void sl_page_free(sl_page *page);

void sl_page_add(sl_page *page, sl_tone tone, const char *format, ...) SL_PRINTF(3, 4);
void sl_page_end_line(sl_page *page);
/* Adds the text and ends the line. If it is wrapped, each line starts at the current column. */
void sl_page_add_paragraph(sl_page *page, sl_tone tone, const char *text);

enum { SL_GRID_MAX_COLUMNS = 10 };

typedef struct sl_grid_column {
    const char *title;
    bool is_numeric; /* Aligned to the right. */
} sl_grid_column;

typedef struct sl_grid_cell {
    char *text;
    sl_tone tone;
} sl_grid_cell;

/* A table. Start with {.columns = ...}, and add its cells row by row. */
typedef struct sl_grid {
    sl_grid_column columns[SL_GRID_MAX_COLUMNS];
    SL_VECTOR(sl_grid_cell) cells;
} sl_grid;

void sl_grid_add(sl_grid *grid, sl_tone tone, const char *text);
void sl_grid_free(sl_grid *grid);
/* Adds nothing for a grid with no rows. */
void sl_page_add_grid(sl_page *page, size_t indent, const sl_grid *grid);
