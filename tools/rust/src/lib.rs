//! The Mudguard client: a data directory or a URL, through one interface.
//!
//! Start with [`Database`]. Its queries are the methods of [`Queries`].

mod call;
mod cells;
mod database;
mod error;
mod ffi;
mod migrate;
mod queries;
mod query;
mod receipt;
mod request;
mod rows;
mod session;
mod sys;
mod value;

pub use call::{Call, Reply, Transfer};
pub use database::{
    Capabilities, Database, Options, RemoteAuth, RemoteDatabase, RemoteOptions, SecretString,
};
pub use error::{Error, Failure, Result};
pub use migrate::{
    check_migrations, new_migration, Backfill, MigrateAction, MigrateOptions, Migration,
    MigrationCanceller, MigrationContext, MigrationRun, Migrations, TenantDone,
};
pub use queries::Queries;
pub use query::{ArrowStream, SqlQueryHandle};
pub use receipt::{QueryId, Receipt, Status};
pub use request::{PageOptions, RemoteSqlOptions, SqlOptions, Statement};
pub use rows::{Body, Column, ColumnIndex, JsonPage, Page, Row, Rows, Table};
pub use session::{Session, Transaction, TransactionState};
pub use value::{FromValue, Params, Value, ValueRef};

/// The version of the libmg that is linked.
pub fn version() -> String {
    // SAFETY: the text is a literal.
    unsafe { ffi::text(sys::mgc_version()) }.unwrap_or_default()
}
