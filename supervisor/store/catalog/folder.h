/* supervisor/store/catalog/folder.h: tenants' folders. Paths are relative to the data directory,
 * and all but folder_of() block, so they are for start-up and for threads. */
#pragma once
#include <dirent.h>

#include "protocol/api/error.h"
#include "shm/index.h"

#define EMPTY_DATABASE_BYTES 4096 /* of one that a worker has only opened */

struct path {
	char text[4 * MG_NAME_SIZE];
};

struct path path_join(const char *directory, const char *name);
struct path folder_of(const char *tenant_name);

bool folder_exists(const char *path);
/* Of a file in the tenant's folder; 0 if there is none. */
int64_t folder_file_size(const char *tenant_name, const char *name);
/* A tenant's folder has no database, or one without bytes. False if that cannot be told. */
bool folder_lacks_database(const char *directory);
/* One that is there already will do. */
bool folder_make(const char *path, struct mg_error *);
/* Gives a tenant's folder an empty database, unless it has one. Workers make none, so that one that
 * is lost is an error. A start makes it again if a power cut takes it. */
bool folder_add_database(const char *directory, struct mg_error *);
/* A directory, or a file. */
bool folder_sync(const char *path, struct mg_error *);
/* It replaces nothing: that is MG_CONSTRAINT_FAILED. If it fails, nothing has moved. */
bool folder_rename(const char *from, const char *to, struct mg_error *);
/* The same, and syncs both parents. */
bool folder_move(const char *from, const char *to, struct mg_error *);
/* With all that is in it. What cannot be removed is logged. */
void folder_remove(const char *path);
/* The same for one in staging/, whose move back from tenants/ must reach the disk first. If that
 * fails, it is left for the next start. */
void folder_discard(const char *path);
/* Calls visit() with each name, until it fails. A missing directory is empty. */
bool folder_each(const char *path, bool (*visit)(void *arg, const char *name, struct mg_error *),
    void *arg, struct mg_error *);
/* The first line of a small file that a worker may have tampered with; empty if there is none. */
void folder_read(const char *directory, const char *name, char *text, size_t size);
/* Replaces a file as a whole, with mode 0600. It is safe from a power cut only with sync. */
bool folder_write(
    const char *directory, const char *name, const char *text, bool sync, struct mg_error *);
