/* supervisor/notify.h: tells the service manager how mgd stands, as sd_notify(3) describes.
 * Without $NOTIFY_SOCKET these do nothing. Nor do they in an embedded mgd, where that socket
 * belongs to the service that started it. */
#pragma once
#include "supervisor/server.h"

void notify_ready(const struct server *);
void notify_reloading(const struct server *);
void notify_stopping(const struct server *);
