//! The Rust crate's side of tools/bench/bindings.py.

use mudguard::{params, Database, Result};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Instant;

// As in native/measure.h and native/point.c.
const FIRST_KEY: i64 = 1_000_000;
const KEY_COUNT: i64 = 100_000;
const VALUE_OFFSET: i64 = 10_000_000;
const WARM_UP: i64 = 500;

fn point(db: &Database, count: i64) -> Result<()> {
    let mut times = Vec::new();
    for i in 0..WARM_UP + count {
        let (key, start) = (FIRST_KEY + i * 2_654_435_761 % KEY_COUNT, Instant::now());
        let value: i64 = db.sql(("SELECT v FROM items WHERE id = ?", params![key]))?.scalar()?;
        times.push(start.elapsed());
        assert_eq!(value, key + VALUE_OFFSET);
    }
    let times = &mut times[WARM_UP as usize..];
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64() * 1000.0);
    Ok(())
}

fn rows(db: &Database) -> Result<()> {
    db.sql("SELECT 1")?;
    let start = Instant::now();
    let rows = db.sql("SELECT * FROM orders")?;
    let orders = rows
        .iter()
        .map(|row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?)))
        .collect::<Result<Vec<(i64, i64, f64, &str, &str)>>>()?;
    let elapsed_ms = start.elapsed().as_secs_f64() * 1000.0;
    println!("{elapsed_ms} {}", orders.iter().map(|order| order.0 + order.1).sum::<i64>());
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments[1] == "peer" {
        let peer = std::path::Path::new(&arguments[0]).with_file_name("rusqlite");
        panic!("no rusqlite: {}", Command::new(peer).args(&arguments[1..]).exec());
    }
    let db = Database::open(&arguments[2])?.tenant(&arguments[3])?;
    match arguments[1].as_str() {
        "point" => point(&db, arguments[4].parse().expect("a count")),
        _ => rows(&db),
    }
}
