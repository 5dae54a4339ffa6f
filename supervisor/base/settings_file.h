/* supervisor/base/settings_file.h: the syntax of mgd.conf. What the names mean is in settings.c. */
#pragma once
#include "protocol/api/error.h"

typedef bool settings_setter(void *arg, const char *name, const char *value, struct mg_error *);

/* Calls set() for each line that has a setting, and puts the file and line before its error.
 * A NULL file is the data directory's, which may be missing. */
bool settings_file_read(
    int data_fd, const char *file, settings_setter *set, void *arg, struct mg_error *);
