/* supervisor/net/authorization.h: the Authorization header, which may be NULL. */
#pragma once
#include "supervisor/service/credentials/auth.h"

/* "local" is a caller on the Unix socket. For later(), see auth_check_password(). */
enum auth_verdict authorization_verify(struct auth *, const char *authorization, bool local,
    struct principal *out, void (*later)(void *arg, enum auth_verdict), void *arg);
/* Whether it offers a token, valid or not. */
bool authorization_has_token(const char *authorization);
