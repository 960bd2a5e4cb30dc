/* Standard output, for people or for scripts. The parser reports failed writes.
 * Thread: main. */
#pragma once

#include "cli/admin_client/client.h"
#include "cli/terminal/printout.h"

/* Whether it is a terminal that takes escape sequences. */
bool sl_output_is_screen(void);
/* An empty printout, with colour on a screen unless NO_COLOR is set. Owns: the caller. */
sl_printout sl_output_new(void);

/* Prints the reply as JSON, or else as `view` lays it out; with NULL, complains of the client's
 * problem. Gives the exit status. */
int sl_output_reply(const sl_admin_client *client, const json_t *reply,
                    void (*view)(sl_printout *, const json_t *));
void sl_output_print(const sl_printout *out);
/* On one line, in ASCII. */
void sl_output_json(const json_t *value);
