//! peer peer FILE: rusqlite's side of tools/bench/bindings.py.

use rusqlite::{Connection, Result};
use std::time::Instant;

fn main() -> Result<()> {
    let db = Connection::open(std::env::args().nth(2).expect("a file"))?;
    db.query_row("SELECT 1 FROM orders", [], |_| Ok(()))?;
    let start = Instant::now();
    let orders = db
        .prepare("SELECT * FROM orders")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?)))?
        .collect::<Result<Vec<(i64, i64, f64, String, String)>>>()?;
    let elapsed_ms = start.elapsed().as_secs_f64() * 1000.0;
    println!("{elapsed_ms} {}", orders.iter().map(|order| order.0 + order.1).sum::<i64>());
    Ok(())
}
