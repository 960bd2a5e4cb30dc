/* A script: given answers to change stream queries, in place of a generated history. The format
 * is in docs/internals/simulator.md. */
#ifndef SIM_STREAM_SCRIPT_H
#define SIM_STREAM_SCRIPT_H

#include "stream/feed.h"

typedef struct sim_script sim_script;

/* Reads `options->script`, and fills in the times that the command line left unset. Exits with a
 * message if the script is wrong. Owns: the caller calls script_free, which accepts NULL. */
sim_script *script_load(sim_options *options);
void script_free(sim_script *script);

/* `attempt` counts this token's queries, from 1. NULL, with `status` set, for an unknown token.
 * Owns: borrows `script` and `rows`. The caller calls the feed's `destroy`. */
sim_feed *script_feed_open(const sim_script *script, const sim_rows *rows,
                           const sim_arguments *arguments, size_t attempt, sim_status *status);

#endif
