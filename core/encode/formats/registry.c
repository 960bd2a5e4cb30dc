#include "encode/formats/registry.h"

#include "encode/format.h"

#define DECLARATION(constant, name, ops) extern const sl_format_ops ops;
#define ADDRESS(constant, name, ops) &(ops),
#define NAME(constant, name, ops) name,

SL_FORMATS(DECLARATION)

const sl_format_ops *const sl_formats[] = {SL_FORMATS(ADDRESS)};
const char *const sl_format_names[] = {SL_FORMATS(NAME) NULL};

const sl_schema *sl_fixed_schema(uint64_t fingerprint) {
    for (size_t i = 0; i < SL_FORMAT_COUNT; i++)
        if (sl_formats[i]->fixed_schema != NULL &&
            sl_formats[i]->fixed_schema()->fingerprint == fingerprint)
            return sl_formats[i]->fixed_schema();
    return NULL;
}
