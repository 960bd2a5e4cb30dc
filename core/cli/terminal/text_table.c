#include "cli/terminal/text_table.h"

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

static size_t room_left(const sl_page *page) {
    return page->width == 0 ? SIZE_MAX : page->width - page->column;
}

/* The text must be printable. */
static void put(sl_page *page, sl_tone tone, sl_bytes text) {
    static const char *const renditions[] = {[SL_STRONG] = "1",
                                             [SL_FAINT] = "2",
                                             [SL_GOOD] = "32",
                                             [SL_WARNING] = "33",
                                             [SL_BAD] = "1;31"};
    text = first_columns(text, room_left(page));
    page->column += columns_of(text);
    if (page->has_colour && tone != SL_PLAIN && text.size > 0)
        sl_buffer_printf(&page->text, "\033[%sm%.*s\033[m", renditions[tone], SL_SPAN(text));
    else
        sl_buffer_add(&page->text, text);
}

static void put_spaces(sl_page *page, size_t count) {
    while (count-- > 0)
        put(page, SL_PLAIN, SL_LITERAL(" "));
}

void sl_page_free(sl_page *page) {
    sl_buffer_free(&page->text);
}

void sl_page_add(sl_page *page, sl_tone tone, const char *format, ...) {
    SL_AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    SL_ASSERT(size >= 0);
    SL_AUTO_FREE char *safe = printable(text);
    put(page, tone, sl_text(safe));
}

void sl_page_end_line(sl_page *page) {
    sl_buffer_add_char(&page->text, '\n');
    page->column = 0;
}

/* As many whole words as fit, or else a part of the first. */
static sl_bytes first_line(sl_bytes text, size_t columns) {
    sl_bytes line = first_columns(text, columns);
    const char *space = line.size < text.size ? memrchr(text.data, ' ', line.size + 1) : NULL;
    return space != NULL && space > text.data ? (sl_bytes){text.data, (size_t)(space - text.data)}
                                              : line;
}

void sl_page_add_paragraph(sl_page *page, sl_tone tone, const char *text) {
    SL_AUTO_FREE char *safe = printable(text);
    size_t indent = page->column, room = SL_MAX(room_left(page), 1);
    sl_bytes rest = sl_text(safe);
    do {
        put_spaces(page, indent - page->column);
        sl_bytes line = first_line(rest, room);
        put(page, tone, line);
        sl_page_end_line(page);
        rest = sl_bytes_trim(sl_bytes_after(rest, line.size));
    } while (rest.size > 0);
}

void sl_grid_add(sl_grid *grid, sl_tone tone, const char *text) {
    *SL_PUSH(&grid->cells) = (sl_grid_cell){printable(text), tone};
}

void sl_grid_free(sl_grid *grid) {
    SL_FOR_EACH (cell, &grid->cells)
        free(cell->text);
    free(grid->cells.items);
}

typedef struct grid_layout {
    const sl_grid_column *columns;
    size_t count, indent, widths[SL_GRID_MAX_COLUMNS];
} grid_layout;

static grid_layout measure(const sl_grid *grid, size_t indent) {
    grid_layout layout = {.columns = grid->columns, .indent = indent};
    for (; layout.count < SL_GRID_MAX_COLUMNS && grid->columns[layout.count].title != NULL;
         layout.count++)
        layout.widths[layout.count] = strlen(grid->columns[layout.count].title);
    SL_ASSERT(layout.count > 0 && grid->cells.count % layout.count == 0);
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t *width = &layout.widths[i % layout.count];
        *width = SL_MAX(*width, columns_of(sl_text(grid->cells.items[i].text)));
    }
    return layout;
}

static void put_cell(sl_page *page, const grid_layout *layout, size_t column, sl_tone tone,
                     const char *text) {
    size_t slack = layout->widths[column] - columns_of(sl_text(text));
    bool is_numeric = layout->columns[column].is_numeric;
    /* A number that was cut would read as another number. */
    if (!is_numeric || room_left(page) >= COLUMN_GAP + layout->widths[column]) {
        put_spaces(page, (column == 0 ? layout->indent : COLUMN_GAP) + (is_numeric ? slack : 0));
        put(page, tone, sl_text(text));
    } else {
        page->column = page->width;
    }
    if (column + 1 == layout->count)
        sl_page_end_line(page);
    else if (!is_numeric)
        put_spaces(page, slack);
}

void sl_page_add_grid(sl_page *page, size_t indent, const sl_grid *grid) {
    if (grid->cells.count == 0)
        return;
    grid_layout layout = measure(grid, indent);
    for (size_t i = 0; i < layout.count; i++)
        put_cell(page, &layout, i, SL_FAINT, grid->columns[i].title);
    size_t column = 0;
    SL_FOR_EACH (cell, &grid->cells) {
        put_cell(page, &layout, column, cell->tone, cell->text);
        column = column + 1 < layout.count ? column + 1 : 0;
    }
}
