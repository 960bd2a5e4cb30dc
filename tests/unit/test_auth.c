#include "rpc/auth/credentials.h"
#include "rpc/auth/renewal.h"
#include "rpc/auth/reply.h"
#include "rpc/auth/syntax.h"
#include "support.h"

enum { START_MS = 1000000, MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS };

static sl_renewal granted_at_start(int64_t lifetime_ms) {
    sl_renewal renewal = sl_renewal_make();
    sl_renewal_granted(&renewal, START_MS, lifetime_ms, START_MS);
    return renewal;
}

TEST(a_token_is_renewed_halfway_and_retired_shortly_before_its_end) {
    sl_renewal renewal = granted_at_start(HOUR_MS);
    assert_int_equal(renewal.due_ms, START_MS + HOUR_MS / 2);
    assert_true(sl_renewal_has_token(&renewal, START_MS + HOUR_MS - 10001));
    assert_false(sl_renewal_has_token(&renewal, START_MS + HOUR_MS - 10000));
}

TEST(a_very_short_life_does_not_make_renewal_spin) {
    assert_int_equal(granted_at_start(20).due_ms, START_MS + SL_RENEWAL_MIN_INTERVAL_MS);
}

TEST(failures_back_off_to_a_ceiling_and_leave_the_token_in_use) {
    sl_renewal renewal = granted_at_start(HOUR_MS);
    int64_t delay_ms = 0;
    for (int failures = 0; failures < 50; failures++) {
        int64_t now_ms = renewal.due_ms;
        sl_renewal_failed(&renewal, now_ms);
        delay_ms = renewal.due_ms - now_ms;
        assert_in_range(delay_ms, SL_RENEWAL_MIN_INTERVAL_MS, SL_RENEWAL_MAX_DELAY_MS);
        assert_true(sl_renewal_has_token(&renewal, now_ms));
    }
    assert_true(delay_ms >= SL_RENEWAL_MAX_DELAY_MS / 2);
}

TEST(an_old_token_that_is_rejected_is_replaced_at_once) {
    sl_renewal renewal = granted_at_start(HOUR_MS);
    sl_renewal_rejected(&renewal, START_MS + MINUTE_MS);
    assert_false(sl_renewal_has_token(&renewal, START_MS + MINUTE_MS));
    assert_true(renewal.due_ms <= START_MS + MINUTE_MS);
}

TEST(fresh_tokens_that_are_all_rejected_are_replaced_slowly) {
    sl_renewal renewal = sl_renewal_make();
    int fetches = 0;
    for (int64_t now_ms = START_MS; now_ms < START_MS + MINUTE_MS; now_ms = renewal.due_ms) {
        assert_in_range(++fetches, 1, 17);
        sl_renewal_granted(&renewal, now_ms, HOUR_MS, now_ms);
        for (int reports = 0; reports < 100; reports++)
            sl_renewal_rejected(&renewal, now_ms);
    }
    assert_true(fetches >= 10);
}

static int64_t impersonated_lifetime_ms(const char *now_text) {
    sl_time now;
    assert_true(sl_time_parse(sl_text(now_text), &now));
    sl_bytes body =
        SL_LITERAL("{\"accessToken\": \"t\", \"expireTime\": \"2030-01-01T12:00:00Z\"}");
    sl_grant grant;
    sl_error err;
    expect_ok(sl_reply_read_impersonated(body, 3600, now, &grant, &err), &err);
    return grant.lifetime_ms;
}

TEST(a_wrong_clock_neither_kills_an_impersonated_token_nor_stretches_it) {
    assert_int_equal(impersonated_lifetime_ms("2030-01-01T11:50:00Z"), 10 * MINUTE_MS);
    assert_int_equal(impersonated_lifetime_ms("2030-01-01T15:00:00Z"), HOUR_MS);
    assert_int_equal(impersonated_lifetime_ms("2029-01-01T11:00:00Z"), HOUR_MS);
}

static sl_status status_of_reply(long status, const char *body) {
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {.status = status};
    sl_buffer_add(&reply.body, sl_text(body));
    sl_error err;
    return sl_reply_check(&reply, "advice", &err);
}

TEST(only_lasting_refusals_are_fatal) {
    assert_int_equal(status_of_reply(408, ""), SL_RETRY);
    assert_int_equal(status_of_reply(429, ""), SL_RETRY);
    assert_int_equal(status_of_reply(503, "{\"error\": \"invalid_grant\"}"), SL_RETRY);
    assert_int_equal(status_of_reply(400, "{\"error\": \"internal_failure\"}"), SL_RETRY);
    assert_int_equal(status_of_reply(403, "{\"error\": {\"status\": \"RESOURCE_EXHAUSTED\"}}"),
                     SL_RETRY);
    assert_int_equal(status_of_reply(400, "{\"error\": \"invalid_grant\"}"), SL_FATAL);
    assert_int_equal(status_of_reply(404, ""), SL_FATAL);
}

TEST(the_longest_token_fits_and_a_longer_one_is_refused) {
    sl_grant grant;
    sl_error err;
    int longest = (int)sizeof grant.token.access_token - 1;
    SL_AUTO_FREE char *fits = sl_format("{\"access_token\": \"%0*d\"}", longest, 0);
    SL_AUTO_FREE char *too_long = sl_format("{\"access_token\": \"%0*d\"}", longest + 1, 0);
    expect_ok(sl_reply_read_token(sl_text(fits), &grant, &err), &err);
    assert_int_equal(strlen(grant.token.access_token), longest);
    assert_int_equal(sl_reply_read_token(sl_text(too_long), &grant, &err), SL_RETRY);
}

TEST(only_the_host_of_a_url_is_shown) {
    expect_bytes(sl_url_host("https://user:p@ss@host:8/path?key=@x"), "host:8");
    expect_bytes(sl_url_host("http://host?key=secret"), "host");
}

TEST(a_principal_is_an_email_address_or_a_federated_identity) {
    assert_true(sl_is_principal(SL_LITERAL("reader@demo.iam.gserviceaccount.com")));
    assert_true(sl_is_principal(SL_LITERAL("principal://iam.googleapis.com/subject/ns/a/sa/b")));
    assert_false(sl_is_principal(SL_LITERAL("principal://a\r\nb")));
    assert_false(sl_is_principal(SL_LITERAL("https://user:secret@host/")));
}

static void parse_a_damaged_file(void) {
    SL_AUTO_FREE char *intact = with_double_quotes(
        "{'type': 'impersonated_service_account', 'delegates': ['a'], 'quota_project_id': 'p',"
        "'service_account_impersonation_url': 'https://h/a@b:generateAccessToken',"
        "'source_credentials': {'type': 'external_account', 'audience': 'a', 'token_url': 'u',"
        "'subject_token_type': 't', 'client_id': 'c', 'client_secret': 'QQQQQQQQQQQQ',"
        "'credential_source': {'url': 'u', 'headers': {'h': 'QQQQQQQQQQQQ'},"
        "'format': {'type': 'json', 'subject_token_field_name': 'f'}}}}");
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    sl_buffer_add(&text, sl_text(intact));
    size_t damage = random_below(4);
    for (size_t i = 0; i < damage; i++)
        mutate(&text);

    SL_AUTO_FREE char *copy = exact_copy(sl_buffer_bytes(&text));
    SL_AUTO(sl_credentials_free) sl_credentials credentials = {0};
    sl_error err;
    if (sl_credentials_parse((sl_bytes){copy, text.size}, &credentials, &err) != SL_OK)
        require(damage > 0 && strstr(err.message, "QQ") == NULL, "%s", err.message);
}

TEST(a_damaged_file_never_shows_its_secrets) {
    for_each_seed(20000, parse_a_damaged_file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_renewed_halfway_and_retired_shortly_before_its_end),
        cmocka_unit_test(a_very_short_life_does_not_make_renewal_spin),
        cmocka_unit_test(failures_back_off_to_a_ceiling_and_leave_the_token_in_use),
        cmocka_unit_test(an_old_token_that_is_rejected_is_replaced_at_once),
        cmocka_unit_test(fresh_tokens_that_are_all_rejected_are_replaced_slowly),
        cmocka_unit_test(a_wrong_clock_neither_kills_an_impersonated_token_nor_stretches_it),
        cmocka_unit_test(only_lasting_refusals_are_fatal),
        cmocka_unit_test(the_longest_token_fits_and_a_longer_one_is_refused),
        cmocka_unit_test(only_the_host_of_a_url_is_shown),
        cmocka_unit_test(a_principal_is_an_email_address_or_a_federated_identity),
        SEEDED_TEST(a_damaged_file_never_shows_its_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
