/* supervisor/service/tenants/expiry.h: drops each clone whose time is up, or whose parent is gone.
 */
#pragma once
#include "supervisor/service/admin.h"

/* Sets admin->expiry. False without memory. */
bool clone_expiry_open(struct admin *);
/* Starts the drops that are due, and sets the timer for the next. */
void clone_expiry_check(const struct admin *);
