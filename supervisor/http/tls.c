#include "supervisor/http/tls.h"

#include <gnutls/gnutls.h>
#include <sodium.h>
#include <unistd.h>

static bool
load(const char *setting, const char *path, struct mg_buffer *out, struct mg_error *error)
{
	gnutls_datum_t file;

	if (path[0] == '\0')
		return mg_fail(error, MG_QUERY_FAILED, "TLS needs %s as well", setting);
	if (access(path, R_OK) == -1 || gnutls_load_file(path, &file) != 0)
		return mg_fail_errno(error, "could not read %s \"%s\"", setting, path);
	mg_buffer_add(out, file.data, file.size);
	sodium_memzero(file.data, file.size);
	gnutls_free(file.data);
	return !out->failed || mg_fail_errno(error, "could not read %s", setting);
}

static gnutls_datum_t
datum(const struct mg_buffer *text)
{
	return (gnutls_datum_t){ (unsigned char *)text->data, (unsigned)text->length };
}

bool
tls_load(const struct config *config, struct tls *tls, struct mg_error *error)
{
	gnutls_certificate_credentials_t pair;
	gnutls_datum_t cert, key;
	int result;

	if (config->tls_cert[0] == '\0' && config->tls_key[0] == '\0')
		return true;
	if (!load("tls_cert", config->tls_cert, &tls->cert, error) ||
	    !load("tls_key", config->tls_key, &tls->key, error))
		return false;
	cert = datum(&tls->cert);
	key = datum(&tls->key);
	if ((result = gnutls_certificate_allocate_credentials(&pair)) == 0) {
		result =
		    gnutls_certificate_set_x509_key_mem(pair, &cert, &key, GNUTLS_X509_FMT_PEM);
		gnutls_certificate_free_credentials(pair);
	}
	return result >= 0 ||
	    mg_fail(error, MG_QUERY_FAILED, "tls_cert and tls_key are not a PEM pair: %s",
		gnutls_strerror(result));
}

void
tls_free(struct tls *tls)
{
	if (tls->key.data != NULL)
		sodium_memzero(tls->key.data, tls->key.length);
	mg_buffer_free(&tls->cert);
	mg_buffer_free(&tls->key);
}
