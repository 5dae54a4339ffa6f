/* tools/libmg/migrate/source/version.h: versions made of numbers, such as 7, 0007 and 1.2. The
 * canonical form has no leading zeros and no trailing ".0", so equal versions are equal texts. */
#pragma once
#include <stddef.h>

#define VERSION_SIZE 256
#define VERSION_DIGITS "0123456789"

/* Reads numbers joined by any of the separators. Returns the length read, or 0 if there is no
 * version or it is too long. */
size_t version_parse(const char *text, const char *separators, char canonical[VERSION_SIZE]);
/* The version of a file that shares its number with another: 2_b for 0002_b.sql. */
void version_with_name(const char *file, char canonical[VERSION_SIZE]);
int version_compare(const char *, const char *);
/* Diesel's version of a folder: what stands before the first underscore, without dashes. */
void version_of_diesel(const char *folder, char canonical[VERSION_SIZE]);
