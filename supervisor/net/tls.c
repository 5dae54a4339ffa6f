#include "supervisor/net/tls.h"

#include <stdlib.h>
#include <unistd.h>

struct tls_pair {
	gnutls_certificate_credentials_t credentials;
	int holds;
};

static bool
readable(const char *setting, const char *path, struct mg_error *error)
{
	return access(path, R_OK) == 0 ||
	    mg_fail_errno(error, "could not read %s \"%s\"", setting, path);
}

bool
tls_load(const struct config *config, struct tls *tls, struct mg_error *error)
{
	struct tls_pair *pair;
	int result;

	tls->pair = NULL;
	if (config->tls_cert[0] == '\0')
		return true;
	if (!readable("tls_cert", config->tls_cert, error) ||
	    !readable("tls_key", config->tls_key, error))
		return false;
	if ((pair = malloc(sizeof *pair)) == NULL ||
	    gnutls_certificate_allocate_credentials(&pair->credentials) != 0) {
		free(pair);
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	}
	pair->holds = 1;
	tls->pair = pair;
	result = gnutls_certificate_set_x509_key_file(
	    pair->credentials, config->tls_cert, config->tls_key, GNUTLS_X509_FMT_PEM);
	if (result >= 0)
		return true;
	tls_free(tls);
	return mg_fail(error, MG_QUERY_FAILED, "tls_cert and tls_key are not a PEM pair: %s",
	    gnutls_strerror(result));
}

struct tls
tls_use(struct tls tls, gnutls_session_t session)
{
	if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls.pair->credentials) != 0)
		return (struct tls){ 0 };
	tls.pair->holds++;
	return tls;
}

void
tls_free(struct tls *tls)
{
	if (tls->pair != NULL && --tls->pair->holds == 0) {
		gnutls_certificate_free_credentials(tls->pair->credentials);
		free(tls->pair);
	}
	tls->pair = NULL;
}
