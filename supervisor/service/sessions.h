/* supervisor/service/sessions.h: an admin ends another caller's transaction or session. */
#pragma once
#include "supervisor/engine/query/session.h"
#include "supervisor/service/admission.h"

struct session_ending {
	struct mg_id id;
	char tenant[MG_NAME_SIZE];
	enum transaction_ending transaction;
};

/* The id is as the caller wrote it. Another tenant's session fails as one that is not there. */
bool admin_end_session(const struct scope *, const char *id, bool close, struct session_ending *out,
    struct mg_error *);
