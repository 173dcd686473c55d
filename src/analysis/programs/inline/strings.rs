//! Calls that only work out a value: joining, formatting, decoding and naming.

use data_encoding::HEXLOWER_PERMISSIVE;

use super::call::Call;
use super::object::{Object, filled};
use super::program::Program;
use crate::analysis::ops::texts;
use crate::analysis::programs::codecs::decode_base64;
use crate::analysis::value::words::{HOME, listed, tilde};
use crate::analysis::value::{HIDDEN, Join, Piece, SOMETHING, Value, value};

/// `None` for a call of another kind.
pub fn follow(program: &mut Program, call: &Call) -> Option<Object> {
    let (first, receiver) = (call.text(0), call.receiver.text());
    let hidden = || value![HIDDEN, first.unknowns()];
    Some(Object::of(match call.function {
        "require" | "__import__" | "import_module" | "import" => {
            return Some(Object {
                name: first.trim_start_matches("node:").replace('/', ".").blanked().into_owned(),
                ..Object::something()
            });
        }
        "getattr" => {
            return Some(Object {
                name: format!("{}.{}", call.positional.first()?.name, call.text(1).blanked()),
                ..Object::something()
            });
        }
        "getenv" => return Some(program.environment(&first)),
        "get" | "fetch" if listed("environ ENV", call.owner) => {
            return Some(program.environment(&first));
        }
        "print" | "puts" | "say" | "log" => {
            if first.is_known() && call.positional.len() == 1 && program.printed.len() < 4096 {
                program.printed += value![first, "\n"];
            }
            return None;
        }
        "sprintf" => filled(&first, "%s", call.positional.iter().skip(1).map(Object::text)),
        "iterdir" if receiver.is_known() => value![receiver, "/", SOMETHING],
        "glob" | "rglob" if receiver.is_known() && !receiver.is_empty() => {
            value![receiver, "/", first]
        }
        "home" | "homedir" => Value::from(HOME),
        "mktemp" | "mkdtemp" | "mkdtempSync" | "gettempdir" | "tmpdir" | "mktmpdir" => {
            value!["/tmp/", SOMETHING]
        }
        "input" => program.machine.stdin(),
        "b64decode" | "atob" | "decode64" | "decode_base64" | "base64_decode" => {
            decode_base64(&first).unwrap_or_else(hidden)
        }
        "from" if call.text(1) == "base64" => decode_base64(&first).unwrap_or_else(hidden),
        "fromhex" | "unhexlify" => HEXLOWER_PERMISSIVE
            .decode(first.as_bytes())
            .map_or_else(|_| hidden(), |bytes| Value::from_bytes(&bytes)),
        "decompress" | "a85decode" | "b85decode" | "b32decode" | "gzinflate" => hidden(),
        "decode" if call.owner == "codecs" => hidden(),
        "chr" => Piece::Char(char::from_u32(call.positional.first()?.name.parse().ok()?)?).into(),
        "expanduser" | "expand_path" => {
            tilde(if call.positional.is_empty() { &receiver } else { &first })
        }
        "new" if call.owner == "Pathname" => first,
        "expandvars" => first.replace("$HOME", HOME),
        "join" | "resolve" | "Path"
            if listed("path File pathlib", call.owner) || call.function == "Path" =>
        {
            call.positional.iter().map(Object::text).collect::<Vec<_>>().joined("/")
        }
        "join" if call.receiver.is_list => {
            texts::joined(program.machine, &call.receiver.items, &first)
        }
        "join" if receiver.is_known() => {
            texts::joined(program.machine, &call.positional.first()?.items, &receiver)
        }
        "format" => filled(&receiver, "{}", call.positional.iter().map(Object::text)),
        "split" => {
            let line = if call.owner == "shlex" { first } else { receiver };
            return line.is_known().then(|| Object::of(line));
        }
        "text" | "SQL" | "dedent" | "str" | "String" | "abspath" | "realpath" | "normpath"
        | "compile" | "glob"
            if !call.positional.is_empty() =>
        {
            first
        }
        "decode" | "encode" | "strip" | "trim" | "toString" | "read" | "resolve" | "absolute" => {
            receiver
        }
        _ => return None,
    }))
}
