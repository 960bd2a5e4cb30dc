#include "cli/terminal/printout.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text/utf8.h"

enum { COLUMN_GAP = 2 };

static bool starts_character(char byte) {
    return ((uint8_t)byte & 0xC0) != 0x80;
}

/* Each character is taken to fill one column. */
static size_t columns_of(sl_bytes text) {
    size_t columns = 0;
    for (size_t i = 0; i < text.size; i++)
        columns += starts_character(text.data[i]);
    return columns;
}

static sl_bytes first_columns(sl_bytes text, size_t columns) {
    for (size_t i = 0; i < text.size; i++)
        if (starts_character(text.data[i]) && columns-- == 0)
            return (sl_bytes){text.data, i};
    return text;
}

/* Owns: the caller. */
static char *printable(const char *text) {
    sl_buffer safe = {0};
    sl_utf8_add_printable(&safe, sl_text(text));
    return sl_buffer_text(&safe);
}

static size_t room_left(const sl_printout *out) {
    return out->width == 0 ? SIZE_MAX : out->width - out->column;
}

/* The text must be printable. */
static void put(sl_printout *out, sl_tone tone, sl_bytes text) {
    static const char *const renditions[] = {[SL_STRONG] = "1",
                                             [SL_FAINT] = "2",
                                             [SL_GOOD] = "32",
                                             [SL_WARNING] = "33",
                                             [SL_BAD] = "1;31"};
    text = first_columns(text, room_left(out));
    out->column += columns_of(text);
    if (out->has_colour && tone != SL_PLAIN && text.size > 0)
        sl_buffer_printf(&out->text, "\033[%sm%.*s\033[m", renditions[tone], SL_SPAN(text));
    else
        sl_buffer_add(&out->text, text);
}

static void put_spaces(sl_printout *out, size_t count) {
    while (count-- > 0)
        put(out, SL_PLAIN, SL_LITERAL(" "));
}

void sl_printout_free(sl_printout *out) {
    sl_buffer_free(&out->text);
}

void sl_printout_add(sl_printout *out, sl_tone tone, const char *format, ...) {
    SL_AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    SL_ASSERT(size >= 0);
    SL_AUTO_FREE char *safe = printable(text);
    put(out, tone, sl_text(safe));
}

void sl_printout_end_line(sl_printout *out) {
    sl_buffer_add_char(&out->text, '\n');
    out->column = 0;
}

/* As many whole words as fit, or else a part of the first. */
static sl_bytes first_line(sl_bytes text, size_t columns) {
    sl_bytes line = first_columns(text, columns);
    const char *space = line.size < text.size ? memrchr(text.data, ' ', line.size + 1) : NULL;
    return space != NULL && space > text.data ? (sl_bytes){text.data, (size_t)(space - text.data)}
                                              : line;
}

void sl_printout_add_paragraph(sl_printout *out, sl_tone tone, const char *text) {
    SL_AUTO_FREE char *safe = printable(text);
    size_t indent = out->column, room = SL_MAX(room_left(out), 1);
    sl_bytes rest = sl_text(safe);
    do {
        put_spaces(out, indent - out->column);
        sl_bytes line = first_line(rest, room);
        put(out, tone, line);
        sl_printout_end_line(out);
        rest = sl_bytes_trim(sl_bytes_after(rest, line.size));
    } while (rest.size > 0);
}

void sl_text_table_add(sl_text_table *table, sl_tone tone, const char *text) {
    *SL_PUSH(&table->cells) = (sl_text_table_cell){printable(text), tone};
}

void sl_text_table_free(sl_text_table *table) {
    SL_FOR_EACH (cell, &table->cells)
        free(cell->text);
    free(table->cells.items);
}

typedef struct table_widths {
    const sl_text_table_column *columns;
    size_t count, indent, widths[SL_TEXT_TABLE_MAX_COLUMNS];
} table_widths;

static table_widths measure(const sl_text_table *table, size_t indent) {
    table_widths measured = {.columns = table->columns, .indent = indent};
    for (;
         measured.count < SL_TEXT_TABLE_MAX_COLUMNS && table->columns[measured.count].title != NULL;
         measured.count++)
        measured.widths[measured.count] = strlen(table->columns[measured.count].title);
    SL_ASSERT(measured.count > 0 && table->cells.count % measured.count == 0);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t *width = &measured.widths[i % measured.count];
        *width = SL_MAX(*width, columns_of(sl_text(table->cells.items[i].text)));
    }
    return measured;
}

static void put_cell(sl_printout *out, const table_widths *measured, size_t column, sl_tone tone,
                     const char *text) {
    size_t slack = measured->widths[column] - columns_of(sl_text(text));
    bool is_numeric = measured->columns[column].is_numeric;
    /* A number that was cut would read as another number. */
    if (!is_numeric || room_left(out) >= COLUMN_GAP + measured->widths[column]) {
        put_spaces(out, (column == 0 ? measured->indent : COLUMN_GAP) + (is_numeric ? slack : 0));
        put(out, tone, sl_text(text));
    } else {
        out->column = out->width;
    }
    if (column + 1 == measured->count)
        sl_printout_end_line(out);
    else if (!is_numeric)
        put_spaces(out, slack);
}

void sl_printout_add_table(sl_printout *out, size_t indent, const sl_text_table *table) {
    if (table->cells.count == 0)
        return;
    table_widths measured = measure(table, indent);
    for (size_t i = 0; i < measured.count; i++)
        put_cell(out, &measured, i, SL_FAINT, table->columns[i].title);
    size_t column = 0;
    SL_FOR_EACH (cell, &table->cells) {
        put_cell(out, &measured, column, cell->tone, cell->text);
        column = column + 1 < measured.count ? column + 1 : 0;
    }
}
