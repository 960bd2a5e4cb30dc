/* The JSON scanner and writer against jansson, and the documents that people write. */
#include "base/json/scanner.h"

#include "base/json/document.h"
#include "base/json/writer.h"
#include "base/text/utf8.h"
#include "rpc/auth/credentials.h"
#include "target.h"

enum { ANY_JSON = JSON_DECODE_ANY | JSON_ALLOW_NUL };

static size_t count_brackets(sl_bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '[' || text.data[i] == '{';
    return count;
}

static void scan(sl_bytes text) {
    sl_json json = sl_json_scan(text);
    sl_json_value value;
    bool is_valid = sl_json_next(&json, &value) && sl_json_finish(&json);
    json_error_t error;
    json_auto_t *theirs = json_loadb(text.data, text.size, ANY_JSON, &error);
    /* jansson passes over a NUL after a word, and converts what the scanner only checks. */
    if (memchr(text.data, '\0', text.size) != NULL)
        SL_ASSERT(!is_valid);
    else if (theirs != NULL)
        SL_ASSERT(is_valid || count_brackets(text) > SL_JSON_MAX_DEPTH);
    else
        SL_ASSERT(!is_valid || json_error_code(&error) == json_error_numeric_overflow ||
                  json_error_code(&error) == json_error_null_byte_in_key ||
                  strstr(error.text, "invalid Unicode") != NULL);

    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    sl_bytes content;
    if (is_valid && json_is_string(theirs))
        SL_ASSERT(sl_json_content(&value, &scratch, &content) &&
                  sl_bytes_equal(
                      content, (sl_bytes){json_string_value(theirs), json_string_length(theirs)}));
}

static void write_as_string(sl_bytes text) {
    SL_AUTO(sl_buffer_free) sl_buffer quoted = {0};
    sl_json_add_string(&quoted, text);
    json_auto_t *back = json_loadb(quoted.data, quoted.size, ANY_JSON, NULL);
    SL_ASSERT(json_is_string(back));
    SL_ASSERT(sl_utf8_valid(text) ==
              sl_bytes_equal(text, (sl_bytes){json_string_value(back), json_string_length(back)}));
}

/* Being lenient must not change what strict JSON means. */
static void read_as_document(sl_bytes text) {
    sl_json_flaw flaw;
    json_auto_t *lenient = sl_json_document_read(text, &flaw);
    json_auto_t *strict =
        json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (strict != NULL && memchr(text.data, '\0', text.size) == NULL)
        SL_ASSERT(json_equal(lenient, strict));

    SL_AUTO(sl_credentials_free) sl_credentials credentials = {0};
    sl_error err;
    SL_ASSERT(sl_credentials_parse(text, &credentials, &err) != SL_OK || json_is_object(lenient));
}

void fuzz(sl_bytes input) {
    scan(input);
    write_as_string(input);
    read_as_document(input);
}
