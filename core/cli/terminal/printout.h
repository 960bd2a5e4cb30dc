/* Text laid out for people. All that goes in is made printable, so what a worker says can neither
 * forge a line nor drive the terminal. Thread: one user at a time. */
#pragma once

#include "base/bytes.h"

typedef enum sl_tone { SL_PLAIN, SL_STRONG, SL_FAINT, SL_GOOD, SL_WARNING, SL_BAD } sl_tone;

/* A zeroed printout is empty, has no colour, and lets lines be of any length. */
typedef struct sl_printout {
    bool has_colour;
    size_t width; /* Longer lines are cut, and paragraphs are wrapped. */
    size_t column;
    sl_buffer text;
} sl_printout;

void sl_printout_free(sl_printout *out);

void sl_printout_add(sl_printout *out, sl_tone tone, const char *format, ...) SL_PRINTF(3, 4);
void sl_printout_end_line(sl_printout *out);
/* Adds the text and ends the line. If it is wrapped, each line starts at the current column. */
void sl_printout_add_paragraph(sl_printout *out, sl_tone tone, const char *text);

enum { SL_TEXT_TABLE_MAX_COLUMNS = 10 };

typedef struct sl_text_table_column {
    const char *title;
    bool is_numeric; /* Aligned to the right. */
} sl_text_table_column;

typedef struct sl_text_table_cell {
    char *text;
    sl_tone tone;
} sl_text_table_cell;

/* Start with {.columns = ...}, and add its cells row by row. */
typedef struct sl_text_table {
    sl_text_table_column columns[SL_TEXT_TABLE_MAX_COLUMNS];
    SL_VECTOR(sl_text_table_cell) cells;
} sl_text_table;

void sl_text_table_add(sl_text_table *table, sl_tone tone, const char *text);
void sl_text_table_free(sl_text_table *table);
/* Adds nothing for a table with no rows. */
void sl_printout_add_table(sl_printout *out, size_t indent, const sl_text_table *table);
