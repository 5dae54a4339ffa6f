/* supervisor/net/tls.h: the certificate and key that tls_cert and tls_key name.
 * Ownership: each connection holds the pair that it began with, so a reload disturbs none. */
#pragma once
#include <gnutls/gnutls.h>

#include "supervisor/base/settings.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* A hold on a certificate and its key. */
struct tls {
	struct tls_pair *pair; /* NULL without TLS */
};

/* Also checks that the two belong together. After a failure, nothing is held. */
bool tls_load(const struct config *, struct tls *, struct mg_error *);
/* Has a session that has not begun its handshake use the pair, and gives its hold on that. */
struct tls tls_use(struct tls, gnutls_session_t);
void tls_free(struct tls *);
