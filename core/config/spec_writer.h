/* Writes a connector as a configuration file has it. No I/O. Thread: any. */
#pragma once

#include "config/spec.h"

/* A whole `connectors` setting, which reads back as the spec. No name may have a dot. */
void sl_spec_text_add(sl_buffer *out, const sl_connector_spec *spec);
