use crate::ffi::{limit, milliseconds, Handle, Kept};
use crate::query::RawQuery;
use crate::{sys, Params, QueryId, Result};
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct SqlOptions {
    /// Made for you if not given.
    pub query_id: Option<QueryId>,
    /// The query's deadline.
    pub timeout: Option<Duration>,
    /// When to take contact for lost, cancel, and read the status.
    pub transport_timeout: Option<Duration>,
    pub max_rows: Option<u64>,
    pub max_bytes: Option<u64>,
    pub read_only: bool,
    /// The statements commit together or not at all.
    pub atomic: bool,
    pub idempotency_key: Option<String>,
}

pub type RemoteSqlOptions = SqlOptions;

#[derive(Clone, Debug)]
pub struct PageOptions {
    /// 1,000 by default.
    pub page_rows: u64,
    pub page_bytes: Option<u64>,
    pub page_tokens: Option<u64>,
    /// The columns to return; all of them if empty.
    pub projection: Vec<String>,
}

impl Default for PageOptions {
    fn default() -> Self {
        Self { page_rows: 1000, page_bytes: None, page_tokens: None, projection: Vec::new() }
    }
}

/// SQL and its parameters. It is made from `sql`, or from `(sql, params![...])`.
#[derive(Clone, Debug)]
pub struct Statement<'a> {
    pub sql: Cow<'a, str>,
    pub params: Params,
}

macro_rules! statement_from {
    ($($type:ty),*) => {$(
        impl<'a> From<$type> for Statement<'a> {
            fn from(sql: $type) -> Self {
                (sql, Params::default()).into()
            }
        }
    )*};
}

statement_from!(&'a str, &'a String, String);

impl<'a, S: Into<Cow<'a, str>>> From<(S, Params)> for Statement<'a> {
    fn from((sql, params): (S, Params)) -> Self {
        Self { sql: sql.into(), params }
    }
}

/// An `mgc_request`, with all that it points to.
pub struct Request {
    raw: sys::mgc_request,
    kept: Kept,
}

impl Request {
    pub fn new(action: u32, format: u32, options: SqlOptions) -> Result<Self> {
        let mut kept = Kept::default();
        let raw = sys::mgc_request {
            action,
            format,
            query_id: kept.optional(options.query_id.map(|id| id.to_string()))?,
            timeout_ms: milliseconds(options.timeout),
            transport_timeout_ms: milliseconds(options.transport_timeout),
            max_rows: limit(options.max_rows)?,
            max_bytes: limit(options.max_bytes)?,
            idempotency_key: kept.optional(options.idempotency_key)?,
            read_only: options.read_only,
            atomic: options.atomic,
            ..Default::default()
        };
        Ok(Self { raw, kept })
    }

    /// SQL whose statements commit one by one.
    pub fn run<'a>(
        format: u32,
        sql: impl Into<Statement<'a>>,
        options: SqlOptions,
    ) -> Result<Self> {
        Self::new(sys::MGC_RUN, format, options)?.statement(sql)
    }

    pub fn named(action: u32, name: &str, options: SqlOptions) -> Result<Self> {
        Self::new(action, sys::MGC_ROWS, options)?.name(name)
    }

    pub fn name(mut self, name: &str) -> Result<Self> {
        self.raw.name = self.kept.text(name)?;
        Ok(self)
    }

    fn lend(&mut self, statement: Statement<'_>) -> Result<sys::mgc_statement> {
        let sql = self.kept.text(statement.sql.as_bytes())?;
        let (values, param_names) = match statement.params {
            Params::Positional(values) => (values, std::ptr::null()),
            Params::Named(pairs) => {
                let (names, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
                (values, self.kept.texts(names)?.0)
            }
        };
        let lent = values.iter().map(|value| value.lend()).collect::<Result<_>>()?;
        self.kept.array(values);
        let (params, param_count) = self.kept.array(lent);
        Ok(sys::mgc_statement { sql, sql_length: 0, params, param_names, param_count })
    }

    pub fn statement<'a>(mut self, statement: impl Into<Statement<'a>>) -> Result<Self> {
        self.raw.statement = self.lend(statement.into())?;
        Ok(self)
    }

    pub fn batch<'a>(
        mut self,
        statements: impl IntoIterator<Item = impl Into<Statement<'a>>>,
    ) -> Result<Self> {
        let lent = statements.into_iter().map(|it| self.lend(it.into())).collect::<Result<_>>()?;
        (self.raw.batch, self.raw.batch_count) = self.kept.array(lent);
        Ok(self)
    }

    pub fn pages(mut self, pages: PageOptions) -> Result<Self> {
        self.raw.page_rows = limit(Some(pages.page_rows))?;
        self.raw.page_bytes = limit(pages.page_bytes)?;
        self.raw.page_tokens = limit(pages.page_tokens)?;
        (self.raw.projection, self.raw.projection_count) = self.kept.texts(pages.projection)?;
        Ok(self)
    }

    pub fn cursor(mut self, cursor: &str) -> Result<Self> {
        self.raw.cursor = self.kept.text(cursor)?;
        Ok(self)
    }

    pub fn arguments(mut self, module: Option<&str>, arguments: &[&str]) -> Result<Self> {
        self.raw.module = self.kept.optional(module)?;
        (self.raw.arguments, self.raw.argument_count) = self.kept.texts(arguments)?;
        Ok(self)
    }

    /// The timeout is for a request that has none; 0 is none.
    pub fn into_query(mut self, handle: &Arc<Handle>, timeout_ms: i64) -> RawQuery {
        if self.raw.timeout_ms == 0 {
            self.raw.timeout_ms = timeout_ms;
        }
        // SAFETY: the handle is alive, and `kept` holds all that libmg copies from the request.
        unsafe { RawQuery::new(sys::mgc_query_new(handle.db, &self.raw), handle) }
    }
}
