/* What a status from Spanner is taken to mean. The texts are those of Google's emulator. */
#include "spanner/client/failure.h"
#include "spanner/client/outage.h"
#include "support.h"

#define SESSION_TYPE "type.googleapis.com/google.spanner.v1.Session"

static sl_rpc_status status_of(grpc_status_code code, const char *message) {
    sl_rpc_status status;
    sl_rpc_status_set(&status, code, sl_text(message));
    return status;
}

TEST(each_status_is_retried_or_stops_the_connector) {
    static const struct {
        grpc_status_code code;
        sl_spanner_failure meaning;
        const char *message;
    } cases[] = {
        {GRPC_STATUS_UNAVAILABLE, SL_SPANNER_TRANSIENT, ""},
        {GRPC_STATUS_CANCELLED, SL_SPANNER_TRANSIENT, ""},
        {GRPC_STATUS_DEADLINE_EXCEEDED, SL_SPANNER_TRANSIENT, ""},
        {GRPC_STATUS_ABORTED, SL_SPANNER_TRANSIENT, ""},
        {GRPC_STATUS_INTERNAL, SL_SPANNER_TRANSIENT, "Received RST_STREAM with error code 2"},
        {GRPC_STATUS_RESOURCE_EXHAUSTED, SL_SPANNER_TRANSIENT, "Quota exceeded"},
        {GRPC_STATUS_RESOURCE_EXHAUSTED, SL_SPANNER_PERMANENT, SL_RPC_TOO_LARGE},
        {GRPC_STATUS_RESOURCE_EXHAUSTED, SL_SPANNER_PERMANENT, "Received message larger than max"},
        {GRPC_STATUS_NOT_FOUND, SL_SPANNER_SESSION_LOST, "Session not found: s"},
        {GRPC_STATUS_NOT_FOUND, SL_SPANNER_PERMANENT, "Database not found: d"},
        {GRPC_STATUS_NOT_FOUND, SL_SPANNER_PERMANENT, "Change Stream not found: s"},
        {GRPC_STATUS_OUT_OF_RANGE, SL_SPANNER_START_TOO_OLD,
         "Specified start_timestamp is too far in the past."},
        {GRPC_STATUS_OUT_OF_RANGE, SL_SPANNER_START_TOO_OLD, "This partition is no longer valid."},
        {GRPC_STATUS_OUT_OF_RANGE, SL_SPANNER_START_TOO_NEW,
         "Specified start_timestamp is too far in the future."},
        {GRPC_STATUS_OUT_OF_RANGE, SL_SPANNER_PERMANENT,
         "Specified start_timestamp is invalid for the partition."},
        {GRPC_STATUS_INVALID_ARGUMENT, SL_SPANNER_PERMANENT, "Table-valued function not found"},
        {GRPC_STATUS_PERMISSION_DENIED, SL_SPANNER_PERMANENT, "Caller is missing IAM permission"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_rpc_status status = status_of(cases[i].code, cases[i].message);
        sl_spanner_failure meaning = cases[i].meaning;
        assert_int_equal(sl_spanner_classify(&status), meaning);
        sl_error err;
        bool stops = meaning == SL_SPANNER_PERMANENT || meaning == SL_SPANNER_START_TOO_OLD;
        assert_int_equal(sl_spanner_fail(&status, &err), stops ? SL_FATAL : SL_RETRY);
        assert_non_null(strstr(err.message, cases[i].message));
    }
}

TEST(the_earliest_start_is_taken_from_a_refusal_that_names_it) {
    sl_rpc_status status =
        status_of(GRPC_STATUS_OUT_OF_RANGE,
                  "Please specify a start_timestamp within the earliest read timestamp: "
                  "2026-01-01T16:00:00.5-08:00. Received start_timestamp: 2020-01-01T00:00:00Z.");
    sl_time earliest;
    assert_true(sl_spanner_earliest_start(&status, &earliest));
    assert_string_equal(sl_time_format(earliest).text, "2026-01-02T00:00:00.5Z");
    status = status_of(GRPC_STATUS_OUT_OF_RANGE, "the earliest read timestamp: ");
    assert_false(sl_spanner_earliest_start(&status, &earliest));
}

#define NO_ADDRESS "failed to connect to all addresses; last error: UNKNOWN: "

/* These texts are gRPC's, from old and new versions. */
TEST(a_failed_connection_is_told_with_its_cause_first) {
    static const char *const cases[][2] = {
        {NO_ADDRESS "Failed to connect to remote host: Connection refused",
         "connection refused: cannot reach Spanner at host:1"},
        {NO_ADDRESS
         "ipv4:127.0.0.1:1: Failed to connect to remote host: Timeout occurred: FD Shutdown",
         "connection timed out: cannot reach Spanner at host:1"},
        {"DNS resolution failed for host:1: C-ares status is not ARES_SUCCESS qtype=A name=host "
         "is_balancer=0: Timeout while contacting DNS servers",
         "DNS look-up failed: cannot reach Spanner at host:1"},
        {NO_ADDRESS "something new", "UNKNOWN: something new: cannot reach Spanner at host:1"},
        {"Socket closed", "connection closed: lost the connection to Spanner at host:1"},
        {"The service hit a timeout.", "The service hit a timeout."},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_rpc_status status = status_of(GRPC_STATUS_UNAVAILABLE, cases[i][0]);
        sl_spanner_clarify(&status, "host:1");
        assert_string_equal(status.message, cases[i][1]);
    }
}

TEST(a_denial_names_the_grant_that_is_lacking) {
    static const char *const cases[][2] = {
        {"Role r does not have required privileges on table sales.T.", "USAGE ON SCHEMA"},
        {"Role r does not have required privileges on schema sales.", "USAGE ON SCHEMA"},
        {"Role r does not have required privileges on table function READ_S.", "EXECUTE"},
        {"Role r does not have required privileges on table INFORMATION_SCHEMA.COLUMNS.",
         "spanner_info_reader"},
        {"Caller is missing IAM permission", "spanner_info_reader"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_rpc_status status = status_of(GRPC_STATUS_PERMISSION_DENIED, cases[i][0]);
        sl_error err;
        sl_spanner_fail(&status, &err);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

static void keep_cause(void *reported, const char *cause) {
    *(const char **)reported = cause;
}

TEST(an_outage_lasts_until_its_last_call_works_again) {
    const char *reported = "from an earlier client";
    sl_outage outage;
    sl_outage_init(&outage, &(sl_source_setup){.context = &reported, .report_trouble = keep_cause});
    bool first = false, second = false, healthy = false;
    sl_outage_enter(&outage, &first, NULL);
    assert_string_equal(reported, "from an earlier client");
    sl_outage_enter(&outage, &first, "refused");
    sl_outage_enter(&outage, &second, "reset");
    sl_outage_leave(&outage, &healthy);
    sl_outage_leave(&outage, &first);
    assert_string_equal(reported, "reset");
    sl_outage_leave(&outage, &second);
    assert_null(reported);
    sl_outage_destroy(&outage);
}

#define RETRY_IN_2500_MS "\x0A\x08\x08\x02\x10\x80\xCA\xB5\xEE\x01"
#define SESSION_RESOURCE "\x0A\x2D" SESSION_TYPE

static sl_rpc_status with_trailer(const char *key, sl_bytes value) {
    sl_rpc_status status = status_of(GRPC_STATUS_NOT_FOUND, "gone");
    sl_rpc_status_add_trailer(&status, sl_text(key), value);
    return status;
}

TEST(details_are_read_from_their_own_trailers) {
    sl_rpc_status status = with_trailer("google.rpc.retryinfo-bin", SL_LITERAL(RETRY_IN_2500_MS));
    assert_int_equal(status.retry_delay_ms, 2500);
    status = with_trailer("google.rpc.resourceinfo-bin", SL_LITERAL(SESSION_RESOURCE));
    assert_int_equal(sl_spanner_classify(&status), SL_SPANNER_SESSION_LOST);
}

TEST(details_are_read_from_a_status_message) {
    sl_rpc_status status =
        with_trailer("grpc-status-details-bin",
                     SL_LITERAL("\x1A\x36\x0A\x28type.googleapis.com/google.rpc.RetryInfo"
                                "\x12\x0A" RETRY_IN_2500_MS
                                "\x1A\x5E\x0A\x2Btype.googleapis.com/google.rpc.ResourceInfo"
                                "\x12\x2F" SESSION_RESOURCE));
    assert_int_equal(status.retry_delay_ms, 2500);
    assert_string_equal(status.resource_type, SESSION_TYPE);
}

TEST(a_huge_retry_delay_is_capped_and_a_damaged_one_ignored) {
    sl_bytes huge = SL_LITERAL("\x0A\x0A\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F");
    assert_int_equal(with_trailer("google.rpc.retryinfo-bin", huge).retry_delay_ms,
                     SL_RPC_MAX_RETRY_DELAY_MS);
    huge.size--;
    assert_int_equal(with_trailer("google.rpc.retryinfo-bin", huge).retry_delay_ms, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_status_is_retried_or_stops_the_connector),
        cmocka_unit_test(the_earliest_start_is_taken_from_a_refusal_that_names_it),
        cmocka_unit_test(a_failed_connection_is_told_with_its_cause_first),
        cmocka_unit_test(a_denial_names_the_grant_that_is_lacking),
        cmocka_unit_test(an_outage_lasts_until_its_last_call_works_again),
        cmocka_unit_test(details_are_read_from_their_own_trailers),
        cmocka_unit_test(details_are_read_from_a_status_message),
        cmocka_unit_test(a_huge_retry_delay_is_capped_and_a_damaged_one_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
