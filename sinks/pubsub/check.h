/* Whether publishing would work, as far as that can be known without publishing. Thread: any. */
#pragma once

#include "base/error.h"
#include "config.h"

/* The config must be valid. Logs what it could not find out. */
SL_MUST_USE sl_status pubsub_check(pubsub_context context, const sl_setup *setup, sl_error *err);
