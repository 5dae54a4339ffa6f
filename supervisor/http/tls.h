/* supervisor/http/tls.h: the certificate and key that tls_cert and tls_key name. */
#pragma once
#include "protocol/text/buffer.h"
#include "supervisor/settings.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* PEM text; both empty without TLS. */
struct tls {
	struct mg_buffer cert, key;
};

/* Also checks that the two belong together. Call tls_free() either way. */
bool tls_load(const struct config *, struct tls *, struct mg_error *);
void tls_free(struct tls *);
