use crate::ffi::Handle;
use crate::query::RawQuery;
use crate::request::Request;
use crate::{
    sys, ArrowStream, Body, JsonPage, Page, PageOptions, Receipt, Result, Rows, SqlOptions,
    SqlQueryHandle, Statement, Value,
};
use std::sync::Arc;

/// The queries that a database, a session and a migration's callback all offer, by `Deref`.
// It is not Clone, so a reference to that of a migration cannot outlast the session it borrows.
pub struct Queries {
    pub(crate) handle: Arc<Handle>,
    /// For queries that have none; 0 is none.
    pub(crate) timeout_ms: i64,
}

impl Queries {
    pub(crate) fn new(handle: Arc<Handle>) -> Self {
        Self { handle, timeout_ms: 0 }
    }

    pub(crate) fn query(&self, request: Request) -> RawQuery {
        request.into_query(&self.handle, self.timeout_ms)
    }

    /// Runs statements, which commit one by one, and returns the last one's rows.
    pub fn sql<'a>(&self, sql: impl Into<Statement<'a>>) -> Result<Rows> {
        self.sql_with_options(sql, SqlOptions::default())
    }

    pub fn sql_with_options<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<Rows> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?).run()
    }

    /// Runs it on a thread of its own.
    pub fn start_sql<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<Rows>> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?).start()
    }

    /// The rows alone, as plain vectors.
    pub fn sql_rows<'a>(&self, sql: impl Into<Statement<'a>>) -> Result<Vec<Vec<Value>>> {
        self.sql_rows_with_options(sql, SqlOptions::default())
    }

    pub fn sql_rows_with_options<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<Vec<Vec<Value>>> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?).run()
    }

    /// Runs it on a thread of its own.
    pub fn start_sql_rows<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<Vec<Vec<Value>>>> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?).start()
    }

    /// The rows as an Arrow IPC file.
    pub fn sql_arrow<'a>(&self, sql: impl Into<Statement<'a>>) -> Result<Body> {
        self.sql_arrow_with_options(sql, SqlOptions::default())
    }

    pub fn sql_arrow_with_options<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<Body> {
        self.query(Request::run(sys::MGC_ARROW, sql, options)?).run()
    }

    /// Runs it on a thread of its own.
    pub fn start_sql_arrow<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<Body>> {
        self.query(Request::run(sys::MGC_ARROW, sql, options)?).start()
    }

    /// The rows as the server's JSON.
    pub fn sql_json<'a>(&self, sql: impl Into<Statement<'a>>, options: SqlOptions) -> Result<Body> {
        self.query(Request::run(sys::MGC_JSON, sql, options)?).run()
    }

    pub fn start_sql_json<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<Body>> {
        self.query(Request::run(sys::MGC_JSON, sql, options)?).start()
    }

    pub fn stream_arrow<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<ArrowStream> {
        self.query(Request::run(sys::MGC_ARROW_STREAM, sql, options)?).stream()
    }

    /// Runs statements that commit together or not at all.
    pub fn run_script<'a>(&self, sql: impl Into<Statement<'a>>) -> Result<Rows> {
        self.run_script_with_options(sql, SqlOptions::default())
    }

    pub fn run_script_with_options<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<Rows> {
        self.query(Request::new(sys::MGC_RUN_SCRIPT, sys::MGC_ROWS, options)?.statement(sql)?).run()
    }

    /// One request of statements, each with its own parameters and its own table.
    pub fn batch<'a>(
        &self,
        statements: impl IntoIterator<Item = impl Into<Statement<'a>>>,
        options: SqlOptions,
    ) -> Result<Rows> {
        self.query(Request::new(sys::MGC_RUN, sys::MGC_ROWS, options)?.batch(statements)?).run()
    }

    pub fn start_batch<'a>(
        &self,
        statements: impl IntoIterator<Item = impl Into<Statement<'a>>>,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle> {
        self.query(Request::new(sys::MGC_RUN, sys::MGC_ROWS, options)?.batch(statements)?).start()
    }

    /// Runs a write at most once under this key. A repeat returns the first receipt.
    pub fn execute_idempotent_sql<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        key: &str,
        options: SqlOptions,
    ) -> Result<Rows> {
        self.sql_with_options(sql, SqlOptions { idempotency_key: Some(key.into()), ..options })
    }

    /// The first page of a read whose result the server keeps.
    pub fn sql_page<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        pages: PageOptions,
        options: SqlOptions,
    ) -> Result<Page> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?.pages(pages)?).run()
    }

    pub fn start_sql_page<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        pages: PageOptions,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<Page>> {
        self.query(Request::run(sys::MGC_ROWS, sql, options)?.pages(pages)?).start()
    }

    pub fn continue_sql_page(&self, cursor: &str, options: SqlOptions) -> Result<Page> {
        self.query(Request::new(sys::MGC_NEXT_PAGE, sys::MGC_ROWS, options)?.cursor(cursor)?).run()
    }

    /// The same, with the rows as the server's JSON. It needs a projection.
    pub fn sql_json_page<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        pages: PageOptions,
        options: SqlOptions,
    ) -> Result<JsonPage> {
        self.query(Request::run(sys::MGC_JSON, sql, options)?.pages(pages)?).run()
    }

    pub fn start_sql_json_page<'a>(
        &self,
        sql: impl Into<Statement<'a>>,
        pages: PageOptions,
        options: SqlOptions,
    ) -> Result<SqlQueryHandle<JsonPage>> {
        self.query(Request::run(sys::MGC_JSON, sql, options)?.pages(pages)?).start()
    }

    pub fn continue_sql_json_page(&self, cursor: &str, options: SqlOptions) -> Result<JsonPage> {
        self.query(Request::new(sys::MGC_NEXT_PAGE, sys::MGC_JSON, options)?.cursor(cursor)?).run()
    }

    pub fn create_view(&self, name: &str, select: &str, options: SqlOptions) -> Result<Receipt> {
        self.query(Request::named(sys::MGC_CREATE_VIEW, name, options)?.statement(select)?).run()
    }

    /// If this fails, the old view stays.
    pub fn replace_view(&self, name: &str, select: &str, options: SqlOptions) -> Result<Receipt> {
        self.query(Request::named(sys::MGC_REPLACE_VIEW, name, options)?.statement(select)?).run()
    }

    pub fn drop_view(&self, name: &str, options: SqlOptions) -> Result<Receipt> {
        self.query(Request::named(sys::MGC_DROP_VIEW, name, options)?).run()
    }

    /// The arguments are SQL text, passed as they are.
    pub fn create_virtual_table(
        &self,
        name: &str,
        module: &str,
        arguments: &[&str],
        options: SqlOptions,
    ) -> Result<Receipt> {
        let request = Request::named(sys::MGC_CREATE_VIRTUAL_TABLE, name, options)?;
        self.query(request.arguments(Some(module), arguments)?).run()
    }

    pub fn drop_virtual_table(&self, name: &str, options: SqlOptions) -> Result<Receipt> {
        self.query(Request::named(sys::MGC_DROP_VIRTUAL_TABLE, name, options)?).run()
    }
}
