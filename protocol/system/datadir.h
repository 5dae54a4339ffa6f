/* protocol/system/datadir.h: the names in a data directory, and who is using it.
 * The locks are open-file-description locks on single bytes of one file. Like flock, they last
 * until the last copy of the descriptor closes; unlike it, they can be looked at without being
 * taken. Functions that fail set errno. */
#pragma once
#include <stdbool.h>
#include <sys/un.h>

#define MG_FILE_SOCKET "mgd.sock"
#define MG_FILE_LOCK "mgd.lock"
#define MG_FILE_CONFIG "mgd.conf"
#define MG_FILE_TOKEN "admin.token"
#define MG_FILE_LOG "mgd.log" /* of an embedded mgd */
#define MG_FILE_DATABASE "db.sqlite"
#define MG_DIR_TENANTS "tenants"
#define MG_DIR_RECEIPTS "receipts"
#define MG_DIR_ARCHIVE "archive"
#define MG_DIR_STAGING "staging" /* work in progress; emptied at every start */
#define MG_DEFAULT_TENANT "default"

/* Whether a tenant's folder lacks its database. One with no bytes is new, unless it has a WAL. */
bool mg_database_is_lost(const char *folder);
#define MG_DATABASE_LOST \
	"the tenant's " MG_FILE_DATABASE " is gone or emptied; put it back, or restore the tenant"

enum mg_lock {
	MG_LOCK_SUPERVISOR, /* exclusive: the mgd that runs here, embedded or not */
	MG_LOCK_SERVER, /* exclusive: an mgd that is not embedded, also while it waits to start */
	MG_LOCK_WORKERS, /* shared, and inherited: the fork server and every worker */
	MG_LOCK_CLIENTS, /* shared by local clients; an embedded mgd takes it exclusively to exit */
};

enum mg_lock_mode {
	MG_UNLOCKED,
	MG_SHARED,
	MG_EXCLUSIVE
};

/* Opens the lock file, creating it. Each call gives a descriptor whose locks are its own. */
int mg_lock_open(int data_fd);
/* Without wait, fails with EAGAIN if it is held in a way that conflicts. */
bool mg_lock_set(int lock_fd, enum mg_lock, enum mg_lock_mode, bool wait);
/* How others hold it. */
enum mg_lock_mode mg_lock_probe(int lock_fd, enum mg_lock);

/* The socket's address, however long the directory's path is. Valid while data_fd is open. */
struct sockaddr_un mg_socket_address(int data_fd);
