//! Results. Each is a copy, which holds nothing of libmg's.

use crate::cells::Cells;
use crate::ffi::{slice, text};
use crate::query::Pace;
use crate::{sys, Error, FromValue, QueryId, Receipt, Result, Value, ValueRef};
use std::ops::Deref;
use std::sync::Arc;

/// What a query's success can be read as.
pub trait Answer: Sized {
    /// # Safety
    /// `raw` is the result of a query that is still alive.
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub declared_type: Option<String>,
}

/// One statement's rows.
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<Column>,
    cells: Cells,
    row_count: usize,
    receipt: Arc<Receipt>,
    pub rows_changed: u64,
    pub last_insert_rowid: Option<i64>,
}

impl Table {
    unsafe fn copy_of(
        raw: &sys::mgc_table,
        receipt: &Arc<Receipt>,
        pace: &mut Pace,
    ) -> Result<Self> {
        let column = |raw: &sys::mgc_column| Column {
            name: text(raw.name).unwrap_or_default(),
            declared_type: text(raw.r#type),
        };
        let values = slice(raw.values, raw.row_count * raw.column_count);
        Ok(Self {
            columns: slice(raw.columns, raw.column_count).iter().map(column).collect(),
            cells: Cells::copy_of(values, pace)?,
            row_count: raw.row_count,
            receipt: receipt.clone(),
            rows_changed: raw.rows_changed.try_into().unwrap_or(0),
            last_insert_rowid: raw.inserted.then_some(raw.last_insert_rowid),
        })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The whole request's.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    pub fn len(&self) -> usize {
        self.row_count
    }

    pub fn is_empty(&self) -> bool {
        self.row_count == 0
    }

    pub fn row(&self, index: usize) -> Option<Row<'_>> {
        (index < self.row_count).then_some(Row { table: self, index })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator {
        (0..self.row_count).map(|index| Row { table: self, index })
    }

    /// The first value of the first row.
    pub fn scalar<'a, T: FromValue<'a>>(&'a self) -> Result<T> {
        self.row(0).ok_or_else(|| self.mismatch("the result has no rows".into()))?.get(0)
    }

    /// It has the receipt, since the rows may be those of a write that stands.
    fn mismatch(&self, message: String) -> Error {
        Error::local(
            sys::MGC_SERIALIZATION,
            "SERIALIZATION_FAILED",
            message,
            self.receipt().clone(),
        )
    }
}

/// A column's position, or its name.
pub trait ColumnIndex: std::fmt::Debug {
    fn position(&self, columns: &[Column]) -> Option<usize>;
}

impl ColumnIndex for usize {
    fn position(&self, _: &[Column]) -> Option<usize> {
        Some(*self)
    }
}

impl ColumnIndex for &str {
    fn position(&self, columns: &[Column]) -> Option<usize> {
        columns.iter().position(|column| column.name == *self)
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    fn value(self, column: usize) -> ValueRef<'a> {
        self.table.cells.get(self.index * self.table.columns.len() + column)
    }

    pub fn values(self) -> impl ExactSizeIterator<Item = ValueRef<'a>> {
        (0..self.table.columns.len()).map(move |column| self.value(column))
    }

    pub fn get<T: FromValue<'a>>(&self, column: impl ColumnIndex) -> Result<T> {
        let columns = &self.table.columns;
        let value =
            column.position(columns).filter(|&at| at < columns.len()).map(|at| self.value(at));
        value.and_then(T::from_value).ok_or_else(|| {
            self.table.mismatch(match value {
                Some(_) => format!("column {column:?} does not fit {}", std::any::type_name::<T>()),
                None => format!("the result has no column {column:?}"),
            })
        })
    }
}

impl std::fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.values()).finish()
    }
}

/// A query's result. It derefs to the last statement's [`Table`].
#[derive(Clone, Debug)]
pub struct Rows {
    tables: Vec<Table>, // never empty
    /// The idempotency key had run before, as `original_query_id`.
    pub replayed: bool,
    pub original_query_id: Option<QueryId>,
    /// When the idempotency key or the cursor ends, in Unix time.
    pub expires_at_ms: Option<u64>,
}

impl Rows {
    /// Of a batch, one for each statement.
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }
}

impl Deref for Rows {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.tables[self.tables.len() - 1]
    }
}

impl Answer for Rows {
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self> {
        let receipt = Arc::new(Receipt::new(&raw.outcome.receipt));
        let tables = match slice(raw.tables, raw.table_count) {
            [] => vec![Table { receipt, ..Table::default() }],
            tables => tables
                .iter()
                .map(|table| Table::copy_of(table, &receipt, pace))
                .collect::<Result<_>>()?,
        };
        Ok(Self {
            tables,
            replayed: raw.replayed,
            original_query_id: QueryId::filled_in(raw.original_query_id),
            expires_at_ms: raw.expires_at_ms.try_into().ok().filter(|&ms| ms != 0),
        })
    }
}

impl Answer for Vec<Vec<Value>> {
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self> {
        let rows = Rows::copy_of(raw, pace)?;
        let width = rows.columns.len();
        let copy = |row: Row| {
            pace.advance(rows.cells.size_of(row.index * width..(row.index + 1) * width))?;
            Ok(row.values().map(Value::from).collect())
        };
        rows.iter().map(copy).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Page {
    pub rows: Rows,
    /// `None` on the last page.
    pub next_cursor: Option<String>,
    pub offset: u64,
    pub total_rows: u64,
}

impl Answer for Page {
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self> {
        Ok(Self {
            rows: Rows::copy_of(raw, pace)?,
            next_cursor: text(raw.next_cursor),
            offset: raw.page_offset.try_into().unwrap_or(0),
            total_rows: raw.total_rows.try_into().unwrap_or(0),
        })
    }
}

/// A page as the server encoded it.
#[derive(Clone, Debug)]
pub struct JsonPage {
    /// The rows, as an array of objects.
    pub bytes: Vec<u8>,
    /// `None` on the last page.
    pub next_cursor: Option<String>,
    pub offset: u64,
    pub total_rows: u64,
    /// When the cursor ends, in Unix time.
    pub expires_at_ms: u64,
    pub receipt: Receipt,
}

impl Answer for JsonPage {
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self> {
        let Page { rows, next_cursor, offset, total_rows } = Page::copy_of(raw, pace)?;
        let Body { bytes, receipt } = Body::copy_of(raw, pace)?;
        let expires_at_ms = rows.expires_at_ms.unwrap_or(0);
        Ok(Self { bytes, next_cursor, offset, total_rows, expires_at_ms, receipt })
    }
}

/// A result as the server encoded it.
#[derive(Clone, Debug)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub receipt: Receipt,
}

impl Answer for Body {
    unsafe fn copy_of(raw: &sys::mgc_result, pace: &mut Pace) -> Result<Self> {
        let mut bytes = Vec::with_capacity(raw.body_length);
        for part in slice(raw.body, raw.body_length).chunks(Pace::SLICE_BYTES) {
            bytes.extend_from_slice(part);
            pace.advance(part.len())?;
        }
        Ok(Self { bytes, receipt: Receipt::new(&raw.outcome.receipt) })
    }
}

impl Answer for Receipt {
    unsafe fn copy_of(raw: &sys::mgc_result, _: &mut Pace) -> Result<Self> {
        Ok(Self::new(&raw.outcome.receipt))
    }
}
