/* supervisor/engine/history/cause.h: who is told why the archive failed. Its errors name its
 * bucket, its endpoint and its files, which are the operator's affair. So each passes through here
 * on its way to a caller, and is logged where it arises. */
#pragma once
#include "supervisor/engine/principal.h"

#define ARCHIVE_UNWRITABLE "the archive cannot be written"
#define ARCHIVE_OR_DISK_UNWRITABLE "the archive or the disk cannot be written"

/* The whole message for a caller of all tenants, or for mgd itself (NULL). Otherwise the plain one.
 */
static inline const char *
archive_cause(const struct principal *caller, const char *whole, const char *plain)
{
	return caller == NULL || principal_reaches_all(caller) ? whole : plain;
}
