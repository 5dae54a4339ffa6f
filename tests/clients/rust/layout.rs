//! Has the C compiler hold the crate's structs and constants against mg.h.

#[allow(dead_code)]
#[path = "../../../tools/rust/src/sys.rs"]
mod sys;

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

fn compiles(source: &str) -> bool {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-Werror=missing-field-initializers", "-xc", "-", "-include"])
        .arg(std::env::var("ROOT").unwrap() + "/tools/libmg/mg.h")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    compiler.wait().unwrap().success()
}

fn equal(expression: String, value: usize) -> String {
    format!("_Static_assert({expression} == {value}, \"in Rust, {expression} is {value}\");\n")
}

#[test]
fn layouts_equal_the_header() {
    let mut source = String::new();
    for (name, size, fields) in sys::layouts() {
        source += &equal(format!("sizeof(struct {name})"), size);
        // One value for each field, which finds a field that C has gained in what was padding.
        let mut values = String::new();
        for (field, offset, size) in fields {
            let field = field.trim_start_matches("r#").replace("payload", "integer");
            source += &equal(format!("offsetof(struct {name}, {field})"), offset);
            source += &equal(format!("sizeof(((struct {name} *)0)->{field})"), size);
            values += &match field.as_str() {
                "query_id"
                | "status"
                | "server_state"
                | "cancel_outcome"
                | "code"
                | "message"
                | "cancellation_reason"
                | "original_query_id" => "\"\", ".into(),
                _ => format!("it->{field}, "),
            };
        }
        let body = format!("*it = (struct {name}){{ {values} }};");
        writeln!(source, "void all_{name}(struct {name} *it) {{ {body} }}").unwrap();
    }
    for &(name, value) in sys::CONSTANTS {
        source += &equal(name.into(), value as usize);
    }
    assert!(compiles(&source));
}
