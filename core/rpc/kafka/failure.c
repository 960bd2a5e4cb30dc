#include "rpc/kafka/failure.h"

#include <ctype.h>

#include "rpc/kafka/properties.h"

/* Before 2.6.1, librdkafka sends its SCRAM nonce twice, which Kafka 4 takes for a bad password. */
enum { FIRST_SOUND_SCRAM_VERSION = 0x02060100 };
enum { MAX_REPORT_BYTES = 512 };

/* What follows the mark, or all of the text if it has none. */
static const char *after(const char *text, const char *mark) {
    const char *found = strstr(text, mark);
    return found != NULL ? found + strlen(mark) : text;
}

/* A report starts with the connection's names, such as "ssl://host:9092/bootstrap: " or
 * "TxnCoordinator/1: host:9092: ". Moves past them, and gives the address if there is one. */
static sl_bytes take_address(const char **report) {
    sl_bytes address = {0};
    for (size_t size; (size = strcspn(*report, " ")) > 1 && (*report)[size - 1] == ':' &&
                      (*report)[size] == ' ';) {
        const char *scheme_end = memmem(*report, size, "://", strlen("://"));
        const char *host = scheme_end != NULL ? scheme_end + strlen("://") : *report;
        sl_bytes name = {host, SL_MIN(strcspn(host, "/"), (size_t)(*report + size - 1 - host))};
        bool has_port = memchr(name.data, ':', name.size) != NULL;
        if (!has_port && address.size > 0)
            break;
        if (has_port)
            address = name;
        *report += size + 1;
    }
    return address;
}

static void add_cause(const char *text, sl_buffer *out) {
    if (sl_bytes_start_with(sl_text(text), SL_LITERAL("Connect to ")))
        text = after(text, " failed: ");
    const char *timing = strstr(text, " (after ");
    size_t start = out->size;
    sl_buffer_add(out, timing != NULL ? (sl_bytes){text, (size_t)(timing - text)} : sl_text(text));
    if (isupper((unsigned char)text[0]) && islower((unsigned char)text[1]))
        out->data[start] = (char)tolower((unsigned char)text[0]);
}

static bool may_be_the_scram_fault(const char *report, int version) {
    return version < FIRST_SOUND_SCRAM_VERSION &&
           strstr(report, "invalid credentials with SASL mechanism SCRAM") != NULL;
}

void sl_kafka_failure_explain(const char *report, int version, sl_strings properties,
                              sl_buffer *out) {
    char shown[MAX_REPORT_BYTES];
    sl_kafka_properties_hide(properties, report, shown, sizeof shown);
    const char *text = *shown == '[' ? after(shown, "]: ") : shown; /* Past the thread's name. */
    sl_bytes address = take_address(&text);
    if (may_be_the_scram_fault(report, version))
        sl_buffer_printf(out,
                         "librdkafka %d.%d.%d cannot sign in to Kafka 4 with SCRAM, whatever the "
                         "password. Install librdkafka 2.6.1 or later, which Debian 13 has, or use "
                         "another sasl.mechanism, such as PLAIN over TLS. With older brokers, "
                         "sasl.username or sasl.password is wrong",
                         version >> 24, version >> 16 & 0xff, version >> 8 & 0xff);
    else
        add_cause(text, out);
    if (address.size > 0)
        sl_buffer_printf(out, " (broker %.*s)", SL_SPAN(address));
}
