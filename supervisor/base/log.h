/* supervisor/base/log.h: one line per event on standard error. Any thread may log. The whole line
 * is escaped, so callers' text may go in as it is. Never log SQL, parameters or secrets. */
#pragma once

/* From here on a thread writes the lines, so a stalled reader cannot stall the loop. */
void log_start(void);
void log_stop(void);
/* The event is one word, such as "worker-crashed"; the details are key=value pairs or prose. */
void log_event(const char *event, const char *format, ...) __attribute__((format(printf, 2, 3)));
