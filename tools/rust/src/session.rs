//! Each `unsafe` call here needs only a live handle.

use crate::query::RawQuery;
use crate::request::Request;
use crate::{
    ffi, sys, ArrowStream, Body, Params, Queries, Receipt, Result, Rows, SqlOptions, SqlQueryHandle,
};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionState {
    None,
    Open,
    /// Only `ROLLBACK` is accepted.
    Aborted,
    /// The last reply was lost.
    Unknown,
}

/// Its queries share transactions, temporary tables and prepared statements.
pub struct Session(pub(crate) Queries);

impl Session {
    pub fn id(&self) -> String {
        unsafe { ffi::text(sys::mgc_session_id(self.handle.db)) }.unwrap_or_default()
    }

    /// As of the last reply.
    pub fn transaction_state(&self) -> TransactionState {
        match unsafe { sys::mgc_transaction_state(self.handle.db) } {
            sys::MGC_TRANSACTION_NONE => TransactionState::None,
            sys::MGC_TRANSACTION_OPEN => TransactionState::Open,
            sys::MGC_TRANSACTION_FAILED => TransactionState::Aborted,
            _ => TransactionState::Unknown,
        }
    }

    /// Inside a transaction, this is a savepoint.
    pub fn transaction(&mut self) -> Result<Transaction<'_>> {
        Transaction::begin(Self(Queries::new(self.handle.clone())))
    }

    /// The types may be left empty.
    pub fn prepare(
        &self,
        name: &str,
        sql: &str,
        types: &[&str],
        options: SqlOptions,
    ) -> Result<Receipt> {
        let request = Request::named(sys::MGC_PREPARE, name, options)?;
        self.query(request.statement(sql)?.arguments(None, types)?).run()
    }

    fn execution(
        &self,
        format: u32,
        name: &str,
        params: Params,
        options: SqlOptions,
    ) -> Result<RawQuery> {
        let request = Request::new(sys::MGC_EXECUTE, format, options)?;
        Ok(self.query(request.name(name)?.statement(("", params))?))
    }

    /// Runs a prepared statement.
    pub fn execute(&self, name: &str, params: Params, options: SqlOptions) -> Result<Rows> {
        self.execution(sys::MGC_ROWS, name, params, options)?.run()
    }

    pub fn start_execute(
        &self,
        name: &str,
        params: Params,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle> {
        self.execution(sys::MGC_ROWS, name, params, options)?.start()
    }

    /// Its rows as the server's JSON.
    pub fn execute_json(&self, name: &str, params: Params, options: SqlOptions) -> Result<Body> {
        self.execution(sys::MGC_JSON, name, params, options)?.run()
    }

    /// Its rows as an Arrow IPC file.
    pub fn execute_arrow(&self, name: &str, params: Params, options: SqlOptions) -> Result<Body> {
        self.execution(sys::MGC_ARROW, name, params, options)?.run()
    }

    pub fn execute_stream(
        &self,
        name: &str,
        params: Params,
        options: SqlOptions,
    ) -> Result<ArrowStream> {
        self.execution(sys::MGC_ARROW_STREAM, name, params, options)?.stream()
    }

    pub fn deallocate(&self, name: &str, options: SqlOptions) -> Result<Receipt> {
        self.query(Request::named(sys::MGC_DEALLOCATE, name, options)?).run()
    }

    /// Cancels its running queries, and rolls back.
    pub fn close(&self) {
        unsafe { sys::mgc_close(self.handle.db) }
    }
}

impl Deref for Session {
    type Target = Queries;

    fn deref(&self) -> &Queries {
        &self.0
    }
}

/// It rolls back when it is dropped without a commit.
#[must_use = "dropping it rolls back"]
pub struct Transaction<'a> {
    session: Session,
    name: String,
    lender: PhantomData<&'a mut Session>,
}

impl Transaction<'_> {
    pub(crate) fn begin(session: Session) -> Result<Self> {
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        let name = format!("mudguard_{}", BLOCKS.fetch_add(1, Ordering::Relaxed));
        let transaction = Self { session, name, lender: PhantomData };
        transaction.step(sys::MGC_BEGIN)?;
        Ok(transaction)
    }

    fn step(&self, action: u32) -> Result<Receipt> {
        self.query(Request::named(action, &self.name, SqlOptions::default())?).run()
    }

    pub fn savepoint(&mut self) -> Result<Transaction<'_>> {
        self.session.transaction()
    }

    /// If it fails, it rolls back, unless the error's receipt says that it committed.
    pub fn commit(self) -> Result<Receipt> {
        self.step(sys::MGC_COMMIT)
    }

    /// As dropping it does, but tells of a failure.
    pub fn rollback(self) -> Result<()> {
        self.step(sys::MGC_ROLLBACK).map(drop)
    }
}

impl Deref for Transaction<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let _ = self.step(sys::MGC_ROLLBACK); // which does nothing once it has ended
    }
}
