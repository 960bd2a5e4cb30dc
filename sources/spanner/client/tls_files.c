#include "spanner/client/tls_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/os/file.h"

enum { MAX_FILE_BYTES = 4 << 20 };

static sl_status read_text(const char *setting, const char *path, char **text, sl_error *err) {
    if (path == NULL)
        return SL_OK;
    sl_buffer contents = {0};
    sl_status status = sl_read_file(path, MAX_FILE_BYTES, &contents, err);
    *text = sl_buffer_text(&contents);
    return status == SL_OK ? SL_OK : sl_wrap(err, "%s", setting);
}

/* gRPC would only say that it cannot connect. */
static sl_status check_pair(const sl_spanner_config *config, const sl_tls_files *files,
                            sl_error *err) {
    BIO *certificate_text = BIO_new_mem_buf(files->certificate, -1),
        *key_text = BIO_new_mem_buf(files->key, -1);
    SL_ASSERT(certificate_text != NULL && key_text != NULL);
    /* Given no passphrase at all, OpenSSL would prompt for one on the terminal. */
    X509 *certificate = PEM_read_bio_X509(certificate_text, NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");
    sl_status status = SL_OK;
    if (certificate == NULL)
        status = sl_fail(err, SL_FATAL, "client_certificate: %s has no PEM certificate",
                         config->client_certificate);
    else if (key == NULL)
        status = sl_fail(err, SL_FATAL, "client_key: %s has no unencrypted PEM private key",
                         config->client_key);
    else if (X509_check_private_key(certificate, key) != 1)
        status =
            sl_fail(err, SL_FATAL, "client_key: %s is not the key of the first certificate in %s",
                    config->client_key, config->client_certificate);
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(key_text);
    BIO_free(certificate_text);
    ERR_clear_error(); /* gRPC shares this thread's queue of errors. */
    return status;
}

sl_status sl_tls_files_read(const sl_spanner_config *config, sl_tls_files *files, sl_error *err) {
    SL_TRY(read_text("ca_file", config->ca_file, &files->authorities, err));
    SL_TRY(read_text("client_certificate", config->client_certificate, &files->certificate, err));
    SL_TRY(read_text("client_key", config->client_key, &files->key, err));
    if (files->authorities != NULL &&
        strstr(files->authorities, "-----BEGIN CERTIFICATE-----") == NULL)
        return sl_fail(err, SL_FATAL, "ca_file: %s has no PEM certificate", config->ca_file);
    return files->certificate != NULL ? check_pair(config, files, err) : SL_OK;
}

bool sl_tls_files_were_replaced(const sl_spanner_config *config, const sl_tls_files *files) {
    SL_AUTO(sl_tls_files_free) sl_tls_files now = {0};
    sl_error ignored;
    return sl_tls_files_read(config, &now, &ignored) == SL_OK &&
           !(sl_same_text(now.authorities, files->authorities) &&
             sl_same_text(now.certificate, files->certificate));
}

void sl_tls_files_free(sl_tls_files *files) {
    free(files->authorities);
    free(files->certificate);
    free(files->key);
}
