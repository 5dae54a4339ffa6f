/* supervisor/notify.h: tells the service manager how mgd stands, as sd_notify(3) describes.
 * Without $NOTIFY_SOCKET these do nothing. */
#pragma once

void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);
