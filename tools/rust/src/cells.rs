//! A table's values, in three allocations however many there are.

use crate::ffi::slice;
use crate::query::Pace;
use crate::{sys, Result, ValueRef};

/// The fields of a text or a blob are its start and its length.
#[derive(Clone, Copy, Debug)]
enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(usize, u32),
    RawText(usize, u32),
    Blob(usize, u32),
}

impl Cell {
    fn size(self) -> usize {
        std::mem::size_of::<Self>()
            + match self {
                Self::Text(_, length) | Self::RawText(_, length) | Self::Blob(_, length) => {
                    length as usize
                }
                _ => 0,
            }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cells {
    cells: Vec<Cell>,
    text: String,
    bytes: Vec<u8>,
}

impl Cells {
    /// # Safety
    /// The values are those of a result that is still alive.
    pub unsafe fn copy_of(values: &[sys::mgc_value], pace: &mut Pace) -> Result<Self> {
        let (mut text, mut bytes) = (String::new(), Vec::new());
        let mut copy = |raw: &sys::mgc_value| match raw.r#type {
            sys::MGC_INTEGER => Cell::Integer(raw.payload.integer),
            sys::MGC_REAL => Cell::Real(raw.payload.real),
            sys::MGC_TEXT | sys::MGC_BLOB => {
                let given = slice(raw.payload.bytes, raw.length as usize);
                let cell = match (raw.r#type == sys::MGC_TEXT).then(|| std::str::from_utf8(given)) {
                    Some(Ok(valid)) => {
                        text.push_str(valid);
                        return Cell::Text(text.len() - valid.len(), raw.length);
                    }
                    Some(Err(_)) => Cell::RawText(bytes.len(), raw.length),
                    None => Cell::Blob(bytes.len(), raw.length),
                };
                bytes.extend_from_slice(given);
                cell
            }
            _ => Cell::Null,
        };
        let mut cells = Vec::with_capacity(values.len());
        for raw in values {
            let cell = copy(raw);
            pace.advance(cell.size())?;
            cells.push(cell);
        }
        Ok(Self { cells, text, bytes })
    }

    pub fn size_of(&self, range: std::ops::Range<usize>) -> usize {
        self.cells[range].iter().map(|cell| cell.size()).sum()
    }

    #[inline]
    pub fn get(&self, index: usize) -> ValueRef<'_> {
        let span = |start: usize, length: u32| start..start + length as usize;
        match self.cells[index] {
            Cell::Null => ValueRef::Null,
            Cell::Integer(n) => ValueRef::Integer(n),
            Cell::Real(x) => ValueRef::Real(x),
            Cell::Text(start, length) => ValueRef::Text(&self.text[span(start, length)]),
            Cell::RawText(start, length) => ValueRef::RawText(&self.bytes[span(start, length)]),
            Cell::Blob(start, length) => ValueRef::Blob(&self.bytes[span(start, length)]),
        }
    }
}
