/* supervisor/notify.h: tells the service manager how mgd stands, as sd_notify(3) describes.
 * Without $NOTIFY_SOCKET it does nothing. */
#pragma once

void notify(const char *state);
