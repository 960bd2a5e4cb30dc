#include "cli/admin_client/output.h"

#include <unistd.h>

bool sl_output_is_screen(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

sl_printout sl_output_new(void) {
    const char *no_colour = getenv("NO_COLOR");
    return (sl_printout){.has_colour =
                             sl_output_is_screen() && (no_colour == NULL || *no_colour == '\0')};
}

void sl_output_print(const sl_printout *out) {
    sl_bytes text = sl_buffer_bytes(&out->text);
    fwrite(text.data, 1, text.size, stdout);
    /* A wait or a complaint may follow. */
    fflush(stdout);
}

void sl_output_json(const json_t *value) {
    json_dumpf(value, stdout,
               JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}

int sl_output_reply(const sl_admin_client *client, const json_t *reply,
                    void (*view)(sl_printout *, const json_t *)) {
    if (reply == NULL)
        return sl_admin_client_complain(client);
    SL_AUTO(sl_printout_free) sl_printout out = sl_output_new();
    if (client->prints_json)
        sl_output_json(reply);
    else
        view(&out, reply);
    sl_output_print(&out);
    return SL_EXIT_DONE;
}
