/* supervisor/front/json/prepared.h: a session's named statements. mgd keeps their text and declared
 * types, and sends the text with each execution; the worker keeps the plans. */
#pragma once
#include "supervisor/net/http.h"

void prepared_create(struct request *);
void prepared_execute(struct request *);
void prepared_delete(struct request *);
