//! Programs that read files or standard input, and print. On known text the simple ones are computed.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};

use super::codecs::{decode_base32, decode_base64, gunzip};
use super::{listings, output, sed};
use crate::analysis::command::Command;
use crate::analysis::command::arguments::Arguments;
use crate::analysis::machine::Machine;
use crate::analysis::ops::files::Manner;
use crate::analysis::ops::lines::hidden_line;
use crate::analysis::ops::{code, files};
use crate::analysis::path::Access;
use crate::analysis::value::escapes::{Escapes, unescape};
use crate::analysis::value::glob::has_glob;
use crate::analysis::value::summary::is_vague;
use crate::analysis::value::words::{basename, listed};
use crate::analysis::value::{ANYTHING, Join, Piece, SOMETHING, Text, Value, Where, text, value};

/// Up to this many lines that `head` or `grep` may pick are also tried alone. Past it, an unknown stands for them.
const MAX_PICKED_LINES: usize = 12;

/// A filter's options, and how many operands come before its files.
fn describe(program: &str) -> Option<(&'static str, usize)> {
    Some(match program {
        "grep" | "egrep" | "fgrep" | "zgrep" => (
            "+ -e|--regexp= -f|--file= -m|--max-count= -A|--after-context= -B|--before-context= -C|--context= -d= -D= \
             --include= --exclude= --exclude-dir= -r|-R|--recursive -q|--quiet -c|--count -l|-L|--files-with-matches",
            1,
        ),
        "rg" | "ag" | "ack" => (
            "-e|--regexp= -f|--file= -m|--max-count= -A= -B= -C|--context= -g|--glob= --iglob= -t|--type= -T= -j= -M= \
             -r|--replace= -d|--max-depth= --pre= --hostname-bin= --files -q|--quiet -c|--count -l|--files-with-matches",
            1,
        ),
        "jq" | "yq" | "gojq" => ("-f|--from-file= --indent= -i|--inplace", 1),
        "head" | "tail" => ("+ -n|--lines= -c|--bytes= --pid= -s=", 0),
        "cut" => ("+ -d|--delimiter= -f|--fields= -c|-b|--characters|--bytes=", 0),
        "sort" | "shuf" => {
            ("+ -o|--output= -k|--key= -t|--field-separator= -S= -T= --compress-program=", 0)
        }
        "base64" | "base32" | "basenc" => ("+ -d|-D|--decode -i -w|--wrap= -o|--output=", 0),
        "xxd" => ("-r|-revert -p|-ps|-plain -l= -s= -c= -g=", 0),
        "iconv" => ("-f|--from-code= -t|--to-code= -o|--output=", 0),
        "tr" => ("+ -d|--delete -s|--squeeze-repeats -c|-C|--complement", usize::MAX),
        "cat" | "tac" | "rev" | "nl" | "less" | "more" | "most" | "bat" | "batcat" | "od"
        | "hexdump" | "hd" | "strings" | "uniq" | "paste" | "join" | "comm" | "diff" | "sdiff"
        | "cmp" | "column" | "fold" | "fmt" | "pr" | "expand" | "unexpand" | "zcat" | "bzcat"
        | "xzcat" | "zstdcat" | "zless" | "pv" | "uuencode" | "uudecode" | "envsubst" | "look"
        | "view" | "pygmentize" | "pbcopy" | "xclip" | "xsel" => ("", 0),
        _ => return None,
    })
}

pub fn filter(m: &mut Machine, command: &Rc<Command>) -> bool {
    let name = command.name.plain();
    match name {
        "sed" => sed::sed(m, command),
        "tee" | "sponge" => {
            let (input, arguments) = (m.stdin(), command.arguments());
            arguments
                .texts()
                .iter()
                .for_each(|path| files::write(m, path, &input, arguments.has("-a --append")));
            m.print(&input);
        }
        // These print something about the text, and none of it.
        "wc" | "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" | "shasum" | "cksum" => {
            m.print_line(Value::from(SOMETHING));
        }
        "jq" | "gojq" if let Some((options, skipped)) = describe(name) => {
            // `--arg NAME VALUE` names no file, but its value can reach the output.
            let (mut rest, mut words, mut values) =
                (command.rest().iter(), Vec::new(), Value::default());
            while let Some(word) = rest.next() {
                match listed("--arg --argjson", word) {
                    true => values.extend(rest.nth(1).map(|value| value.unknowns())),
                    false => words.push(word.clone()),
                }
            }
            m.print(&values);
            read_and_print(m, command, &Arguments::parse(&words, &[options]), skipped);
        }
        _ if let Some((options, skipped)) = describe(name) => {
            read_and_print(m, command, &Arguments::parse(command.rest(), &[options]), skipped);
        }
        _ => return false,
    }
    true
}

fn read_and_print(m: &mut Machine, command: &Rc<Command>, arguments: &Arguments, skipped: usize) {
    let name = command.name.plain();
    let skipped = if skipped == 1 && arguments.has("--regexp --file --from-file --files") {
        0
    } else {
        skipped
    };
    let mut paths: Vec<&Text> = arguments.texts().into_iter().skip(skipped).collect();
    let mut targets: Vec<&Text> = arguments.values("--output").collect();
    if paths.len() == 2 && listed("uniq xxd", name) && !arguments.operands[0].may_be_value {
        targets.extend(paths.pop());
    }
    if arguments.has("--inplace") {
        targets.extend(&paths);
    }
    arguments
        .values("--pre --hostname-bin --compress-program")
        .for_each(|program| code::command_setting(m, program));
    let only_names = || arguments.has("--files --files-with-matches --quiet --count");
    let mut data = if paths.is_empty() { m.stdin() } else { Value::default() };
    if paths.is_empty() && name == "head" {
        // It leaves the rest of a file to the next reader.
        m.input.most = m.input.all.len();
    }
    paths.extend(arguments.values("--file --from-file"));
    if !paths.is_empty() && only_names() {
        paths.clear();
    }
    for path in paths {
        // A search of a broad folder is everyday work. A search of `.ssh` is aimed at what is in it.
        let tree = basename(path).starts_with('.')
            && !listed(". .. .config .local", basename(path))
            && (arguments.has("--recursive") || listed("rg ag ack", name));
        match m.output.is_read() || !targets.is_empty() {
            true => data.push(files::read(m, path, tree)),
            false => files::touch_as(m, Access::Read, path, Manner::purpose(tree)),
        }
    }
    if (!m.output.is_read() && targets.is_empty()) || !m.spend_bytes(data.len() * 8) {
        return;
    }
    let is_picked = name.ends_with("grep") && listings::is_narrowable(m, &data);
    let output = m.capture(|m| match compute(name, arguments, &data).filter(|_| !is_picked) {
        Some(output)
            if listed("head tail", name)
                && let Some(line) = hidden_line(m, &data) =>
        {
            m.print(value![output, Piece::Or, line, "\n"])
        }
        Some(output) => m.print(&output),
        None if arguments.has("--decode -revert")
            || listed("rev tr uudecode zcat bzcat xzcat", name) && data.is_known() =>
        {
            output::print_hidden(m, &data);
        }
        None => output::print_unknown(m, command, &data),
    });
    targets.iter().for_each(|path| files::write(m, path, &output, false));
    if targets.is_empty() {
        m.print(&output);
    }
}

fn compute(program: &str, arguments: &Arguments, data: &Text) -> Option<Value> {
    let lines = || data.lines().map(|line| value![line, "\n"]);
    Some(match program {
        "cat" if data.is_known() && arguments.has("-n -b -A -v -e -E -t -T") => return None,
        "cat" | "pv" | "less" | "more" | "iconv" => data.to_owned(),
        "envsubst" if data.contains('$') => {
            value![data, Piece::Or, data.unknowns(), ANYTHING, "\n"]
        }
        "envsubst" => data.to_owned(),
        "uniq" if arguments.has("-c --count") => return None,
        "sort" | "uniq" | "shuf" => some_lines(data),
        "head" | "tail"
            if has_glob(data)
                && data.lines().all(|line| line.ends_with('*') && !line.contains(' ')) =>
        {
            return None;
        }
        "head" | "tail" if let Some(lines) = end_lines(program, arguments, data) => lines,
        "head" | "tail" if !arguments.has("--bytes") => some_lines(data),
        "tac" => lines().collect::<Vec<_>>().into_iter().rev().collect(),
        "grep" | "egrep" | "fgrep"
            if !data.trim().is_empty()
                && data.trim().is_all_unknown()
                && !arguments.has("-o -c -l -q") =>
        {
            data.to_owned()
        }
        _ if !data.is_known()
            || data.is_empty()
            || arguments.operands.iter().any(|it| !it.text.is_known()) =>
        {
            return None;
        }
        "grep" | "egrep" | "fgrep" if !arguments.has("-o -c -l -q -n -b -H") && !has_glob(data) => {
            value![some_lines(data), Piece::Or]
        }
        "head" => Value::from_bytes(
            &data
                .to_bytes()?
                .into_iter()
                .take(arguments.value("--bytes")?.parse().ok()?)
                .collect::<Vec<_>>(),
        ),
        "tail" => {
            let (bytes, count) = (data.to_bytes()?, arguments.value("--bytes")?);
            let number: usize = count.parse().ok()?;
            let start = if count.starts_with('+') {
                number.saturating_sub(1)
            } else {
                bytes.len().saturating_sub(number)
            };
            Value::from_bytes(bytes.get(start..).unwrap_or_default())
        }
        "basenc" if arguments.has("--decode") && arguments.has("--base64 --base64url") => {
            decode_base64(data)?
        }
        "basenc" if arguments.has("--decode") && arguments.has("--base16") => {
            Value::from_bytes(&HEXLOWER_PERMISSIVE.decode(data.trim().to_str()?.as_bytes()).ok()?)
        }
        "jq" if arguments.has("-r --raw-output") => {
            let json: serde_json::Value = serde_json::from_str(data.to_str()?).ok()?;
            value![json.pointer(&arguments.operand(0).plain().replace('.', "/"))?.as_str()?, "\n"]
        }
        "rev" => data
            .split('\n')
            .map(|line| line.pieces().rev().collect())
            .collect::<Vec<Value>>()
            .joined("\n"),
        "base64" if arguments.has("--decode") => decode_base64(data)?,
        "base64" => value![STANDARD.encode(data.to_bytes()?), "\n"],
        "base32" if arguments.has("--decode") => decode_base32(data)?,
        "xxd" if arguments.has("-revert") => {
            let digits = data.replace(char::is_whitespace, "");
            Value::from_bytes(&HEXLOWER_PERMISSIVE.decode(digits.to_str()?.as_bytes()).ok()?)
        }
        "xxd" if arguments.has("-plain") => value![HEXLOWER.encode(&data.to_bytes()?), "\n"],
        "zcat" => gunzip(data)?,
        "tr" => translate(arguments, data)?,
        "cut" => data
            .split_inclusive('\n')
            .map(|it| it.trim_end_matches('\n'))
            .map(|line| Some(cut(arguments, line)? + "\n"))
            .collect::<Option<_>>()?,
        _ => return None,
    })
}

/// Any of the lines may get through, and any may come first.
fn some_lines(data: &Text) -> Value {
    let lines = || {
        data.split_inclusive('\n').map(|line| value![Piece::Or, line.trim_end_matches('\n'), "\n"])
    };
    match lines().count() {
        0 | 1 => data.to_owned(),
        ..=MAX_PICKED_LINES => data.to_owned() + lines().collect::<Value>(),
        _ => value![data, Piece::Or, ANYTHING],
    }
}

/// What `head` or `tail` keeps of lines that are all known.
fn end_lines(program: &str, arguments: &Arguments, data: &Text) -> Option<Value> {
    if is_vague(data) || arguments.operands.len() > 1 {
        return None;
    }
    let count = match arguments.flags.as_slice() {
        [] => text("10"),
        [only] if only.is("--lines") => only.value.as_deref()?,
        [first, ..] if arguments.flags.iter().all(|it| it.name[1..].parse::<usize>().is_ok()) => {
            &first.name[1..]
        }
        _ => return None,
    };
    let (lines, number) =
        (data.split_inclusive('\n').collect::<Vec<_>>(), count.parse::<usize>().ok()?);
    let kept = match program {
        "head" => &lines[..number.min(lines.len())],
        _ if count.starts_with('+') => lines.get(number.saturating_sub(1)..).unwrap_or_default(),
        _ => &lines[lines.len().saturating_sub(number)..],
    };
    Some(kept.merged())
}

fn translate(arguments: &Arguments, data: &Text) -> Option<Value> {
    let set = |index: usize| {
        let text = arguments.operand(index).replace("[:upper:]", "A-Z").replace("[:lower:]", "a-z");
        let text = unescape(
            &text.replace("[:digit:]", "0-9").replace("[:space:]", " \t\n"),
            Escapes::Dollar,
        );
        let (mut rest, mut members) = (text.as_bytes(), Vec::new());
        while let Some((&first, after)) = rest.split_first() {
            let (last, after) =
                if let [b'-', last, after @ ..] = after { (*last, after) } else { (first, after) };
            members.extend(first..=last);
            rest = after;
        }
        (text.as_bytes().is_ascii() && !text.contains("[:") && text.len() < 256).then_some(members)
    };
    let (from, to) = (set(0)?, set(1)?);
    if arguments.has("--complement --squeeze-repeats") {
        return None;
    }
    let mut table: Vec<Option<u8>> = (0..=u8::MAX).map(Some).collect();
    for (index, &byte) in from.iter().enumerate() {
        table[usize::from(byte)] = to.get(index).or(to.last()).copied();
    }
    // The start folder and the ends of branches stay where they are.
    let is_marker = |piece| !matches!(piece, Piece::Char(_) | Piece::Byte(_));
    data.split_inclusive(Where(is_marker)).try_fold(Value::default(), |all, run| {
        let bytes = run.trim_end_matches(Where(is_marker));
        let swapped: Vec<u8> =
            bytes.to_bytes()?.into_iter().filter_map(|byte| table[usize::from(byte)]).collect();
        Some(all + Value::from_bytes(&swapped) + &run[bytes.len()..])
    })
}

fn cut(arguments: &Arguments, line: &Text) -> Option<Value> {
    let (list, delimiter) = match arguments.value("--fields") {
        Some(list) => (list, arguments.value("--delimiter").unwrap_or(text("\t"))),
        None => (arguments.value("--characters")?, text("")),
    };
    let range = |text: &str| {
        let (from, to) = text.split_once('-').unwrap_or((text, text));
        let end =
            |text: &str, open: usize| if text.is_empty() { Some(open) } else { text.parse().ok() };
        Some(end(from, 1)?..=end(to, usize::MAX)?)
    };
    if arguments
        .flags
        .iter()
        .any(|it| it.name.starts_with("--o") || it.is("--complement") || it.is("-s"))
        || !line.as_bytes().is_ascii() && delimiter.is_empty()
    {
        return None;
    }
    if !line.contains(delimiter) && !delimiter.is_empty() {
        return Some(line.to_owned());
    }
    let ranges: Vec<_> = list.plain().splitn(16, ',').map(range).collect::<Option<_>>()?;
    let pieces: Vec<&Text> = match delimiter.is_empty() {
        true => line.split_inclusive(Where(|_| true)).collect(),
        false => line.split(delimiter).collect(),
    };
    let kept = pieces
        .into_iter()
        .zip(1..)
        .filter(|(_, number)| ranges.iter().any(|range| range.contains(number)));
    Some(kept.map(|(piece, _)| piece).collect::<Vec<_>>().joined(delimiter))
}
