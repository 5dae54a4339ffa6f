/* supervisor/engine/insight/billing.h: hands what each tenant has used to the usage file, every few
 * seconds. A query itself only counts up its tenant's figures. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

/* Once the receipts are open. NULL with errno set. */
struct billing *billing_open(struct engine *);
/* Saves the rest, and waits for that. NULL is ignored. */
void billing_close(struct billing *);
/* The file, which will have all usage up to now before it does what is asked of it next. */
struct usage_file *billing_file(struct billing *);
/* The tenant is about to leave the table. */
void billing_take_last(struct tenant *);
