//! mg.h, which documents all of this. A test holds each struct and constant against that header.
#![allow(non_camel_case_types)]

use std::os::raw::{c_char, c_int, c_uint, c_void};

pub type Text = *const c_char;

/// A struct's name and size, and each field's name, offset and size.
#[cfg(test)]
pub type Layout = (&'static str, usize, Vec<(&'static str, usize, usize)>);

macro_rules! c_structs {
    ($(struct $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is a number, a bool, or a pointer that may be null.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        #[cfg(test)]
        pub fn layouts() -> Vec<Layout> {
            use std::{mem::size_of, ptr::addr_of};
            vec![$({
                let it = $name::default();
                (stringify!($name), size_of::<$name>(), vec![$((
                    stringify!($field),
                    addr_of!(it.$field) as usize - addr_of!(it) as usize,
                    size_of::<$type>(),
                )),*])
            }),*]
        }
    };
}

macro_rules! c_constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: c_uint = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, c_uint)] = &[$((stringify!($name), $name)),*];
    };
}

c_constants! {
    MGC_OK = 0, MGC_CANCELLED = 1, MGC_TIMEOUT = 2, MGC_ID_CONFLICT = 3,
    MGC_TRANSACTION_ABORTED = 4, MGC_RESULT_LIMIT = 5, MGC_SERIALIZATION = 6,
    MGC_COMMIT_OUTCOME = 7, MGC_OUTCOME_UNKNOWN = 8, MGC_UNSUPPORTED = 9, MGC_TRANSPORT = 10,
    MGC_SQL = 11, MGC_USAGE = 12, MGC_AUTH = 13, MGC_REFUSED = 14, MGC_SYSTEM = 15,
    MGC_COMMITTED_NO = 1, MGC_COMMITTED_YES = 2,
    MGC_TRANSACTION_NONE = 0, MGC_TRANSACTION_OPEN = 1, MGC_TRANSACTION_FAILED = 2,
    MGC_NULL = 0, MGC_INTEGER = 1, MGC_REAL = 2, MGC_TEXT = 3, MGC_BLOB = 4,
    MGC_RUN = 0, MGC_RUN_SCRIPT = 1, MGC_NEXT_PAGE = 2, MGC_PREPARE = 3, MGC_EXECUTE = 4,
    MGC_DEALLOCATE = 5, MGC_CREATE_VIEW = 6, MGC_REPLACE_VIEW = 7, MGC_DROP_VIEW = 8,
    MGC_CREATE_VIRTUAL_TABLE = 9, MGC_DROP_VIRTUAL_TABLE = 10, MGC_POST = 11,
    MGC_BEGIN = 12, MGC_COMMIT = 15, MGC_ROLLBACK = 16,
    MGC_ROWS = 0, MGC_JSON = 1, MGC_ARROW = 2, MGC_ARROW_STREAM = 3,
    MGC_NO_TRANSFER = 0, MGC_UPLOAD = 1, MGC_DOWNLOAD = 2,
    MGC_MIGRATE_UP = 0, MGC_MIGRATE_STATUS = 1, MGC_MIGRATE_BASELINE = 2, MGC_MIGRATE_DOWN = 3,
    MGC_MAX_JOBS = 256,
    MGC_MIGRATE_CALL = 1, MGC_MIGRATE_DONE = 2,
}

pub const ID_SIZE: usize = 33;

/// The union without a name in `mgc_value`.
#[repr(C)]
pub union Payload {
    pub integer: i64,
    pub real: f64,
    pub bytes: *const u8,
}

c_structs! {
    struct mgc_receipt {
        last_commit_epoch: u64,
        committed_statements: i64,
        first_commit_statement_index: i64,
        last_commit_statement_index: i64,
        completed_statements: i64,
        statement_index: i64,
        committed: c_uint,
        terminal: bool,
        retryable: bool,
        query_id: [u8; ID_SIZE],
        status: [u8; 32],
        server_state: [u8; 32],
        cancel_outcome: [u8; 32],
        cancellation_reason: [u8; 32],
    }
    struct mgc_outcome {
        kind: c_uint,
        http_status: c_int,
        receipt: mgc_receipt,
        code: [u8; 64],
        message: [u8; 1024],
    }
    struct mgc_options {
        tenant: Text,
        token: Text,
        user: Text,
        password: Text,
        ca_file: Text,
        mgd_path: Text,
        default_timeout_ms: i64,
        transport_timeout_ms: i64,
        create: bool,
        no_start: bool,
    }
    struct mgc_features {
        cancellation: bool,
        idempotency: bool,
        pagination: bool,
    }
    struct mgc_value {
        r#type: c_uint,
        length: u32,
        payload: Payload,
    }
    struct mgc_statement {
        sql: Text,
        sql_length: usize,
        params: *const mgc_value,
        param_names: *const Text,
        param_count: usize,
    }
    struct mgc_request {
        action: c_uint,
        format: c_uint,
        statement: mgc_statement,
        batch: *const mgc_statement,
        batch_count: usize,
        query_id: Text,
        timeout_ms: i64,
        transport_timeout_ms: i64,
        max_rows: i64,
        max_bytes: i64,
        idempotency_key: Text,
        read_only: bool,
        atomic: bool,
        page_rows: i64,
        page_bytes: i64,
        page_tokens: i64,
        projection: *const Text,
        projection_count: usize,
        cursor: Text,
        name: Text,
        module: Text,
        arguments: *const Text,
        argument_count: usize,
        interrupted: Option<unsafe extern "C" fn(*mut c_void) -> bool>,
        done: Option<unsafe extern "C" fn(*mut c_void)>,
        arg: *mut c_void,
    }
    struct mgc_column {
        name: Text,
        r#type: Text,
    }
    struct mgc_table {
        columns: *const mgc_column,
        values: *const mgc_value,
        column_count: usize,
        row_count: usize,
        rows_changed: i64,
        last_insert_rowid: i64,
        inserted: bool,
    }
    struct mgc_result {
        tables: *const mgc_table,
        table_count: usize,
        body: *const u8,
        body_length: usize,
        next_cursor: Text,
        page_offset: i64,
        total_rows: i64,
        expires_at_ms: i64,
        replayed: bool,
        original_query_id: [u8; ID_SIZE],
        outcome: mgc_outcome,
    }
    struct mgc_call {
        method: Text,
        path: Text,
        json: Text,
        timeout_ms: i64,
        transfer: c_uint,
        fd: c_int,
        progress: Option<unsafe extern "C" fn(*mut c_void, i64, i64) -> bool>,
        arg: *mut c_void,
    }
    struct mgc_reply {
        body: *mut u8,
        body_length: usize,
        headers: *mut c_char,
    }
    struct mgc_migration {
        version: Text,
        name: Text,
        sql: Text,
    }
    struct mgc_migrate_options {
        action: c_uint,
        directory: Text,
        migrations: *const mgc_migration,
        migration_count: usize,
        tenants: *const Text,
        tenant_count: usize,
        placeholders: *const Text,
        placeholder_count: usize,
        accept_changed: *const Text,
        accept_changed_count: usize,
        to: Text,
        from: Text,
        timeout_ms: i64,
        jobs: i64,
        canary: i64,
        max_failures: i64,
        dry_run: bool,
        allow_out_of_order: bool,
        allow_missing: bool,
    }
    struct mgc_migrate_event {
        kind: c_uint,
        finished: i64,
        failed: i64,
        total: i64,
        tenant: Text,
        json: Text,
        index: usize,
        session: *mut mgc_db,
        timeout_ms: i64,
        outcome: *const mgc_outcome,
        first: i64,
        last: i64,
    }
    struct mgc_backfill {
        tenant: Text,
        file: Text,
        rows: i64,
        share: f64,
    }
}

#[repr(C)]
pub struct mgc_db([u8; 0]);

#[repr(C)]
pub struct mgc_query([u8; 0]);

#[repr(C)]
pub struct mgc_migrate([u8; 0]);

extern "C" {
    pub fn mgc_version() -> Text;
    pub fn mgc_kind_name(kind: c_uint) -> Text;
    pub fn mgc_open(
        target: Text,
        options: *const mgc_options,
        outcome: *mut mgc_outcome,
    ) -> *mut mgc_db;
    pub fn mgc_is_url(target: Text) -> bool;
    pub fn mgc_created(db: *mut mgc_db) -> bool;
    pub fn mgc_tenant(db: *mut mgc_db, name: Text, outcome: *mut mgc_outcome) -> *mut mgc_db;
    pub fn mgc_session(db: *mut mgc_db, outcome: *mut mgc_outcome) -> *mut mgc_db;
    pub fn mgc_transaction_state(db: *mut mgc_db) -> c_uint;
    pub fn mgc_session_id(db: *mut mgc_db) -> Text;
    pub fn mgc_set_default_timeout(db: *mut mgc_db, timeout_ms: i64);
    pub fn mgc_default_timeout(db: *mut mgc_db) -> i64;
    pub fn mgc_close(db: *mut mgc_db);
    pub fn mgc_free(db: *mut mgc_db);
    pub fn mgc_capabilities(
        db: *mut mgc_db,
        has: *mut mgc_features,
        outcome: *mut mgc_outcome,
    ) -> bool;
    pub fn mgc_id_new(id: *mut [u8; ID_SIZE]);
    pub fn mgc_id_parse(text: Text, id: *mut [u8; ID_SIZE]) -> bool;
    pub fn mgc_status(db: *mut mgc_db, id: Text, outcome: *mut mgc_outcome) -> bool;
    pub fn mgc_cancel(db: *mut mgc_db, id: Text, outcome: *mut mgc_outcome) -> bool;
    pub fn mgc_query_new(db: *mut mgc_db, request: *const mgc_request) -> *mut mgc_query;
    pub fn mgc_query_run(query: *mut mgc_query) -> *const mgc_result;
    pub fn mgc_query_start(query: *mut mgc_query);
    pub fn mgc_query_stream(query: *mut mgc_query) -> c_int;
    pub fn mgc_query_wait(query: *mut mgc_query, timeout_ms: i64) -> *const mgc_result;
    pub fn mgc_query_fd(query: *mut mgc_query) -> c_int;
    pub fn mgc_query_interrupt(query: *mut mgc_query);
    pub fn mgc_query_cancel(query: *mut mgc_query, outcome: *mut mgc_outcome) -> bool;
    pub fn mgc_query_status(query: *mut mgc_query, outcome: *mut mgc_outcome) -> bool;
    pub fn mgc_query_wanted(query: *mut mgc_query, outcome: *mut mgc_outcome) -> bool;
    pub fn mgc_query_id(query: *mut mgc_query) -> Text;
    pub fn mgc_query_free(query: *mut mgc_query);
    pub fn mgc_call(
        db: *mut mgc_db,
        call: *const mgc_call,
        reply: *mut mgc_reply,
        outcome: *mut mgc_outcome,
    ) -> bool;
    pub fn mgc_reply_header(reply: *const mgc_reply, name: Text) -> Text;
    pub fn mgc_reply_free(reply: *mut mgc_reply);
    pub fn mgc_migrate_start(
        db: *mut mgc_db,
        options: *const mgc_migrate_options,
        outcome: *mut mgc_outcome,
    ) -> *mut mgc_migrate;
    pub fn mgc_migrate_next(run: *mut mgc_migrate, timeout_ms: i64) -> *const mgc_migrate_event;
    pub fn mgc_migrate_backfills(
        run: *mut mgc_migrate,
        out: *mut mgc_backfill,
        room: usize,
    ) -> usize;
    pub fn mgc_migrate_resume(
        run: *mut mgc_migrate,
        event: *const mgc_migrate_event,
        failure: Text,
    );
    pub fn mgc_migrate_fd(run: *mut mgc_migrate) -> c_int;
    pub fn mgc_migrate_total(run: *mut mgc_migrate) -> i64;
    pub fn mgc_migrate_cancel(run: *mut mgc_migrate);
    pub fn mgc_migrate_free(run: *mut mgc_migrate);
    pub fn mgc_migrate_check(
        options: *const mgc_migrate_options,
        outcome: *mut mgc_outcome,
    ) -> bool;
    pub fn mgc_migrate_new(
        directory: Text,
        name: Text,
        path: *mut u8,
        size: usize,
        outcome: *mut mgc_outcome,
    ) -> bool;
}
