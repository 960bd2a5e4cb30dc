"""Google credentials: where they are found, how each kind gets a token, and what is reported."""

import base64
import json
import re
import signal
import socket
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.auth import identity_pool, impersonated_credentials, jwt
from google.auth.transport.requests import Request
from google.oauth2 import credentials as user_credentials
from google.oauth2 import service_account
from google_auth_server import (
    CLIENT_SECRET,
    IMPERSONATED,
    MACHINE,
    MARKER,
    REFRESH_TOKEN,
    SERVICE_ACCOUNT,
    SUBJECT_TOKEN,
    USER,
    GoogleAuthServer,
    key_pair,
)
from google_cloud import GoogleCloud
from truth import assert_exactly_once
from worker import CLOSED_PORT, connector

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
GCLOUD_FILE = "application_default_credentials.json"
WORKFORCE = "//iam.googleapis.com/locations/global/workforcePools/pool/providers/provider"


@pytest.fixture
def cloud(site, lake):
    return GoogleCloud(site, lake, backlog=20)


def kinds(auth):
    """Each kind of file, with the principal that its token should belong to."""
    text_file = auth.directory / "subject.txt"
    text_file.write_text(SUBJECT_TOKEN)
    as_json = {"type": "json", "subject_token_field_name": "id_token"}
    json_file = auth.write({"id_token": SUBJECT_TOKEN}, "subject.json")
    url = {"url": f"{auth.url}/subject.json", "headers": {"Metadata": "True"}, "format": as_json}
    external = auth.external_account
    return {
        "service account": (auth.service_account(), SERVICE_ACCOUNT),
        "user": (auth.authorized_user(), USER),
        "text file": (external(credential_source={"file": str(text_file)}), "federated"),
        "JSON file": (
            external(credential_source={"file": str(json_file), "format": as_json}),
            "federated",
        ),
        "JSON URL": (external(credential_source=url), "federated"),
        "workforce": (
            external(audience=WORKFORCE, workforce_pool_user_project="billed"),
            "federated",
        ),
        "client secret": (external(client_id="client", client_secret=CLIENT_SECRET), "federated"),
        "federated impersonation": (
            external(
                service_account_impersonation_url=auth.impersonation_url,
                service_account_impersonation={"token_lifetime_seconds": 900},
            ),
            IMPERSONATED,
        ),
        "impersonation": (
            auth.impersonated(auth.service_account(), delegates=["projects/-/serviceAccounts/a"]),
            IMPERSONATED,
        ),
    }


def refresh_with_google_auth(info, auth, authority):
    """Has Google's library get a token with the same file. It can reach only the test's server."""

    class LoopbackOnly(requests.Session):
        def request(self, method, url, **options):
            assert url.startswith(auth.url + "/"), url
            return super().request(method, url, **options)

    match info["type"]:
        case "service_account":
            theirs = service_account.Credentials.from_service_account_info(info, scopes=SCOPES)
        case "authorized_user":
            theirs = user_credentials.Credentials.from_authorized_user_info(info)
            theirs = theirs.with_token_uri(info["token_uri"])
        case "external_account":
            theirs = identity_pool.Credentials.from_info(info, scopes=SCOPES)
        case "impersonated_service_account":
            source = service_account.Credentials.from_service_account_info(
                info["source_credentials"]
            )
            theirs = impersonated_credentials.Credentials(
                source,
                IMPERSONATED,
                SCOPES,
                info["delegates"],
                iam_endpoint_override=info["service_account_impersonation_url"],
            )
    with LoopbackOnly() as session:
        session.trust_env, session.verify = False, str(authority)
        theirs.refresh(Request(session))


def essence(request, auth):
    """A request without what differs each time: the time of signing, and which token it bears."""
    body = dict(request.body)
    if assertion := body.pop("assertion", None):
        claims = jwt.decode(assertion, key_pair()[1], clock_skew_in_seconds=2)
        body["claims"] = claims | {"iat": 0, "exp": claims["exp"] - claims["iat"]}
        body["header"] = jwt.decode_header(assertion)
    names = ["content-type", "authorization", "x-goog-user-project", "metadata"]
    headers = {name: request.headers.get(name) for name in names}
    bearer = (headers["authorization"] or "").removeprefix("Bearer ")
    headers["authorization"] = auth.tokens.get(bearer, headers["authorization"])
    return request.method, request.path, request.query, headers, body


@pytest.mark.parametrize(
    "kind",
    [
        "service account",
        "user",
        "text file",
        "JSON file",
        "JSON URL",
        "workforce",
        "client secret",
        "federated impersonation",
        "impersonation",
    ],
)
def test_each_kind_of_file_asks_as_googles_library_does(cloud, kind):
    cloud.use_tls_for_tokens()
    auth = cloud.auth
    info, principal = kinds(auth)[kind]
    report = cloud.check(info)
    assert cloud.callers() == {principal}
    shown = "an unnamed account" if principal == "federated" else principal
    assert f"as {shown}, with credentials from {auth.directory}/credentials.json" in report

    ours = [essence(request, auth) for request in auth.requests]
    auth.requests.clear()
    refresh_with_google_auth(info, auth, cloud.authority)
    theirs = [essence(request, auth) for request in auth.requests]
    if principal == IMPERSONATED:
        # It narrows the source's scope to IAM's, where generateAccessToken takes either.
        source = theirs[-2][-1].get("claims", theirs[-2][-1])
        assert source["scope"] == "https://www.googleapis.com/auth/iam"
        source["scope"] = SCOPES[0]
    assert ours == theirs


def test_an_untrusted_token_server_is_sent_nothing(cloud):
    cloud.use_tls_for_tokens()
    cloud.site.env["SSL_CERT_FILE"] = None
    assert "certificate" in cloud.check(cloud.auth.authorized_user(), status=1)
    assert not cloud.auth.requests


def test_a_workforce_login_authenticates_its_client_in_a_header(cloud):
    login = cloud.auth.authorized_user(
        type="external_account_authorized_user", token_url=f"{cloud.auth.url}/sts"
    )
    cloud.check(login)
    (request,) = cloud.auth.requests
    assert request.body == {"grant_type": "refresh_token", "refresh_token": REFRESH_TOKEN}
    assert cloud.callers() == {USER}


def test_credentials_are_looked_for_in_the_documented_order(cloud):
    auth, env = cloud.auth, cloud.site.env

    def expect(principal, origin, **settings):
        report = cloud.check(**settings)
        assert f"as {principal}, with credentials from {origin}" in report
        assert cloud.caller_of(cloud.spanner.calls()[-1]) == principal

    def key_of(name, path):
        return auth.write(auth.service_account(client_email=f"{name}@demo.test"), path)

    env |= {"GCE_METADATA_HOST": None, "GCE_METADATA_ROOT": auth.address}
    expect(MACHINE, f"the metadata server at {auth.address}")
    env |= {"GCE_METADATA_HOST": auth.address, "GCE_METADATA_ROOT": CLOSED_PORT}
    expect(MACHINE, f"the metadata server at {auth.address}")
    env |= {"HOME": auth.directory / "home", "CLOUDSDK_CONFIG": None}
    expect("home@demo.test", key_of("home", f"home/.config/gcloud/{GCLOUD_FILE}"))
    env["CLOUDSDK_CONFIG"] = auth.directory / "sdk"
    expect("sdk@demo.test", key_of("sdk", f"sdk/{GCLOUD_FILE}"))
    named = env["GOOGLE_APPLICATION_CREDENTIALS"] = key_of("named", "named.json")
    expect("named@demo.test", f"{named} (GOOGLE_APPLICATION_CREDENTIALS)")
    own = key_of("own", "own.json")
    expect("own@demo.test", f"{own} (the credentials setting)", credentials=own)

    named.unlink()
    assert f"open {named}: No such file" in cloud.check(status=1)


def test_the_metadata_server_is_not_asked_through_a_proxy(cloud):
    cloud.site.env |= cloud.auth.env | {"http_proxy": f"http://{CLOSED_PORT}"}
    cloud.site.env["no_grpc_proxy"] = "127.0.0.1"
    cloud.check()
    assert cloud.callers() == {MACHINE}
    assert cloud.auth.requests[-1].query == {"scopes": SCOPES[0]}


def test_with_no_credentials_one_message_says_where_it_looked(cloud):
    message = cloud.check(status=1)
    for place in ["GOOGLE_APPLICATION_CREDENTIALS", f"/gcloud/{GCLOUD_FILE}", CLOSED_PORT]:
        assert place in message
    cloud.site.env |= cloud.auth.env | {"NO_GCE_CHECK": "True"}
    assert "NO_GCE_CHECK rules out" in cloud.start().failure()
    assert not cloud.auth.requests
    assert not cloud.spanner.calls()


def test_a_worker_waits_for_a_metadata_server_that_is_not_up_yet(cloud, lake):
    site = cloud.site
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        port = unopened.getsockname()[1]
        site.env["GCE_METADATA_HOST"] = f"127.0.0.1:{port}"
        worker = cloud.start(end=cloud.spanner.last_commit)
        worker.wait_for_log(f"no metadata server answers at 127.0.0.1:{port}.*trying again")
    site.enter_context(GoogleAuthServer(site.directory, port=port))
    assert not worker.wait().messages("error")
    assert_exactly_once(lake.records(), cloud.spanner.truth())


def test_tail_does_not_wait_for_a_metadata_server(cloud):
    cloud.configure()
    where = "--endpoint", cloud.spanner.address, cloud.spanner.database, cloud.spanner.stream
    assert "found no Google credentials" in cloud.site.spanline("tail", *where).failure()


def test_a_kubernetes_service_account_is_named_by_its_principal(cloud):
    cloud.site.env |= cloud.auth.env
    cloud.auth.machine = (
        "principal://iam.googleapis.com/projects/123456789012/locations/global"
        "/workloadIdentityPools/demo.svc.id.goog/subject/ns/cdc/sa/spanline"
    )
    assert f"as {cloud.auth.machine}, with credentials" in cloud.check()


@pytest.mark.parametrize("spell", [str, lambda text: base64.b64encode(text.encode()).decode()])
def test_credentials_can_be_given_as_text(cloud, spell):
    cloud.site.env["KEY"] = spell(json.dumps(cloud.auth.service_account()))
    report = cloud.check(credentials_json="${env:KEY}")
    assert f"as {SERVICE_ACCOUNT}, with credentials from the credentials_json setting" in report
    assert cloud.callers() == {SERVICE_ACCOUNT}


def test_credentials_as_text_cannot_name_a_file_or_be_a_path(cloud):
    subject = cloud.site.directory / "subject"
    subject.write_text(SUBJECT_TOKEN)
    external = cloud.auth.external_account(credential_source={"file": str(subject)})
    for text, words in [
        (json.dumps(external), "taken only from a file"),
        (json.dumps(cloud.auth.impersonated(external)), "taken only from a file"),
        (str(cloud.auth.write(cloud.auth.service_account())), "what a credentials file holds"),
        (json.dumps(cloud.auth.authorized_user())[:-9], "not valid JSON"),
    ]:
        assert words in cloud.check(status=1, credentials_json=text)
    assert not cloud.auth.requests


def test_credentials_as_text_are_renewed_only_while_a_connector_uses_them(cloud):
    def key_of(account):
        return json.dumps(cloud.auth.service_account(client_email=account))

    worker = cloud.start(credentials_json=key_of("first@demo.test"))
    worker.wait_until(cloud.spanner.partition_queries, "a query with the first key")
    cloud.configure(credentials_json=key_of("second@demo.test"))
    worker.process.send_signal(signal.SIGHUP)
    worker.wait_until(lambda: "second@demo.test" in cloud.callers(), "a call with the second key")
    threads = Path(f"/proc/{worker.process.pid}/task").glob("*/comm")
    assert [name.read_text() for name in threads].count("sl-tokens\n") == 1
    cloud.assert_no_secret(worker.stop())


def test_a_machine_without_a_service_account_is_told_to_attach_one(cloud):
    cloud.site.env |= cloud.auth.env
    cloud.auth.override = lambda request: request.path != "/" and (404, "Not found.")
    assert "attach a service account" in cloud.start().failure()


def test_every_call_carries_the_token_the_quota_project_the_role_and_the_priority(cloud, lake):
    info = cloud.auth.authorized_user(quota_project_id="example.com:billed")
    end = cloud.spanner.last_commit
    cloud.start(info, role="reader", priority="medium", end=end).wait()
    assert_exactly_once(lake.records(), cloud.spanner.truth())
    (token,) = cloud.auth.tokens
    for call in cloud.spanner.calls():
        assert call["headers"]["authorization"] == f"Bearer {token}"
        assert call["headers"]["x-goog-user-project"] == "example.com:billed"
    assert cloud.spanner.partition_queries()
    for query in cloud.spanner.calls("ExecuteStreamingSql"):
        assert query["role"] == "reader"
        assert "MEDIUM" in query["priority"].upper()


def test_the_environment_overrides_the_files_quota_project(cloud):
    info = cloud.auth.authorized_user(quota_project_id="from-file")
    cloud.site.env["GOOGLE_CLOUD_QUOTA_PROJECT"] = "from-environment"
    assert "the quota project from-environment" in cloud.check(info)
    projects = {call["headers"]["x-goog-user-project"] for call in cloud.spanner.calls()}
    assert projects == {"from-environment"}
    cloud.site.env["GOOGLE_CLOUD_QUOTA_PROJECT"] = "two\nlines"
    assert "GOOGLE_CLOUD_QUOTA_PROJECT is not a project" in cloud.check(info, status=1)


def test_the_emulator_is_sent_no_token_and_none_is_fetched(cloud, site, lake):
    emulator = site.simulate(backlog=20)
    key = cloud.auth.write(cloud.auth.service_account(quota_project_id="billed"))
    site.drain(emulator, lake, credentials=key)
    for call in emulator.calls():
        assert not {"authorization", "x-goog-user-project"} & set(call["headers"])
    assert not cloud.auth.requests


def test_tail_takes_credentials_from_a_file_saved_on_windows(cloud, site):
    key = cloud.auth.write(cloud.auth.service_account())
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    cloud.configure()
    spanner = cloud.spanner
    flags = [f"--endpoint={spanner.address}", f"--ca-file={cloud.authority}", "--start=earliest"]
    flags += [f"--end={spanner.last_commit}", f"--credentials={key}"]
    tail = site.spanline("tail", *flags, spanner.database, spanner.stream).wait()
    assert len(tail.output.splitlines()) == len(spanner.truth())
    assert cloud.callers() == {SERVICE_ACCOUNT}


@pytest.mark.parametrize(
    ("method", "permission"),
    [
        ("CreateSession", "spanner.sessions.create"),
        ("ExecuteStreamingSql", "spanner.databases.select"),
    ],
)
def test_check_names_the_caller_and_the_missing_permission(site, lake, method, permission):
    cloud = GoogleCloud(site, lake, faults=[f"kind=permission-denied,method={method}"])
    report = cloud.check(cloud.auth.service_account(), status=1)
    assert f"the caller was {SERVICE_ACCOUNT}, and the call needs {permission}" in report
    assert "roles/spanner.databaseReader" in report


def check_each(cloud, lake, paths):
    """Checks one connector for each path, and returns what was found of each one's source."""
    sources = cloud.source_settings
    connectors = [
        connector(cloud.spanner, lake, name=f"c{number}", credentials=path, **sources)
        for number, path in enumerate(paths)
    ]
    cloud.site.configure_all(connectors, log_level="debug")
    check = cloud.site.check().wait(1)
    cloud.assert_no_secret(check)
    findings = re.findall(r'^connector "c\d+"\n(.*)', check.output, re.MULTILINE)
    assert len(findings) == len(paths)
    return findings


def test_flawed_files_are_refused_with_the_reason_and_without_their_secrets(cloud, lake):
    auth = cloud.auth
    key, user, external = auth.service_account, auth.authorized_user, auth.external_account
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    rsa_key = serialization.load_pem_private_key(key_pair()[0].encode(), None)
    locked = rsa_key.private_bytes(pem, pkcs8, serialization.BestAvailableEncryption(b"word"))
    curve = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        pem, pkcs8, serialization.NoEncryption()
    )
    secret_url = f"http://user:{MARKER}@{CLOSED_PORT}/{MARKER}?key={MARKER}"
    cases = [
        (f'{{"private_key": {MARKER}}}', "not valid JSON at line 1"),
        (f'{{"refresh_token": "{MARKER}\n"}}', "not valid JSON"),
        (json.dumps(key())[:900], "not valid JSON"),
        ("", "not valid JSON"),
        ("\0".join(json.dumps(key())), "as UTF-16 does; save it as UTF-8"),
        (" " * 300_000, "larger than the limit"),
        ([MARKER], "type is missing"),
        ({"type": "gdch_service_account"}, 'type "gdch_service_account" is not supported'),
        ({"type": MARKER}, "is not supported"),
        (key(private_key=MARKER), "private_key is not an unencrypted RSA key"),
        (key(private_key=key_pair()[0][:700]), "private_key is not an unencrypted RSA key"),
        (key(private_key=locked.decode()), "private_key is not an unencrypted RSA key"),
        (key(private_key=curve.decode()), "private_key is not an unencrypted RSA key"),
        (key(private_key=[MARKER]), "private_key must be a string"),
        (key(private_key=key_pair("stranger")[0]), "invalid_grant; check that the account"),
        (key(client_email=None), "client_email is missing"),
        (key(universe_domain="other.test"), "universe_domain"),
        (key(quota_project_id="bïlled\r\n"), "quota_project_id is not a project"),
        (key(token_uri=f"file:///{MARKER}"), "not an http or https URL"),
        (user(refresh_token=f"{MARKER}-old"), "gcloud auth application-default login"),
        (external(credential_source={"environment_id": "aws1"}), "AWS (environment_id) is not"),
        (external(credential_source={"executable": {"command": MARKER}}), "an executable is not"),
        (external(credential_source={}), "file or url is missing"),
        (external(credential_source={"file": "absent"}), "subject token: open absent"),
        (external(credential_source={"url": secret_url}), f"subject token from {CLOSED_PORT}:"),
        (
            external(credential_source={"url": auth.url, "headers": {"a": f"{MARKER}\r\nb: c"}}),
            "line break",
        ),
        (auth.impersonated(None), "source_credentials: type is missing"),
        (auth.impersonated(user(), delegates=MARKER), "delegates must be an array"),
        (auth.impersonated(user(), service_account_impersonation_url=auth.url), "must end in"),
    ]
    paths = [auth.directory / f"flawed-{number}.json" for number in range(len(cases))]
    for path, (contents, _) in zip(paths, cases, strict=True):
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    for finding, path, (_, reason) in zip(
        check_each(cloud, lake, paths), paths, cases, strict=True
    ):
        assert "FAILED" in finding and str(path) in finding and reason in finding
    assert not cloud.spanner.calls()


def test_flawed_replies_are_reported_without_what_they_echo(cloud, lake):
    auth = cloud.auth
    echo = f"{REFRESH_TOKEN} {quote(REFRESH_TOKEN)} {CLIENT_SECRET[:-3]}"
    cases = [
        (400, {"error": "invalid_grant", "error_description": echo}, "HTTP 400 invalid_grant"),
        (400, {"error": "invalid_grant", "error_description": f"reauth {echo}"}, "has lapsed"),
        (401, {"error": echo}, "HTTP 401;"),
        (502, f"<html>{echo}</html>", "HTTP 502"),
        (302, echo, "HTTP 302"),
        (200, f'{{"access_token": {MARKER}', "no access_token"),
        (200, {"access_token": f"{MARKER}\r\nx: y"}, "no access_token"),
        (200, {"access_token": f"{MARKER}é"}, "no access_token"),
        (200, {"access_token": MARKER * 2000}, "no access_token"),
        (200, {"access_token": MARKER, "expires_in": -1}, "expires_in"),
        (200, MARKER * 30_000, "over 256 KiB"),
    ]
    auth.override = lambda request: cases[int(request.query["case"])][:2]
    paths = [
        auth.write(auth.authorized_user(token_uri=f"{auth.url}/token?case={n}"), f"{n}.json")
        for n in range(len(cases))
    ]
    for finding, (_, _, reason) in zip(check_each(cloud, lake, paths), cases, strict=True):
        assert "FAILED" in finding and reason in finding
    assert not cloud.spanner.calls()


def test_the_number_of_credentials_is_bounded(cloud, lake):
    findings = check_each(cloud, lake, [f"absent-{number}.json" for number in range(65)])
    assert "No such file" in findings[63]
    assert "at most 64 different Google credentials" in findings[64]


def test_a_refused_impersonation_names_the_permission(cloud):
    denial = 403, {"error": {"status": "PERMISSION_DENIED", "message": MARKER}}
    cloud.auth.override = lambda request: "generateAccessToken" in request.path and denial
    source = cloud.auth.authorized_user(quota_project_id="billed")
    report = cloud.check(cloud.auth.impersonated(source), status=1)
    assert f"impersonate {IMPERSONATED}" in report
    assert "iam.serviceAccounts.getAccessToken" in report
    assert cloud.auth.requests[-1].headers["x-goog-user-project"] == "billed"


def test_a_key_given_in_place_of_its_path_is_not_shown(cloud):
    key = json.dumps(cloud.auth.service_account())
    assert "must be the path of a file" in cloud.check(credentials=key, status=1)
    cloud.site.env["GOOGLE_APPLICATION_CREDENTIALS"] = key
    assert "GOOGLE_APPLICATION_CREDENTIALS must be the path" in cloud.check(status=1)


@pytest.mark.parametrize("code", [3, 16])
def test_spanners_echo_of_a_token_is_not_shown(site, lake, code):
    cloud = GoogleCloud(site, lake, faults=[f"kind=status,code={code},message=bad {MARKER}-1"])
    worker = cloud.start(cloud.auth.service_account())
    worker.wait_for_log("is withheld" if code == 3 else "Spanner refused the token")
    cloud.assert_no_secret(worker)
