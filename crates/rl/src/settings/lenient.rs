//! A settings file as people write it: TOML in any usual encoding, where a value may also be written as
//! it is for `--set`, such as `True`, `100k`, `64,64` or a bare word.

use std::io::Read;
use std::path::Path;

use super::coerce::{guess, looks_grouped};

const MAX_BYTES: u64 = 1 << 20;
/// More than there are settings. Each line that is mended costs a new parse.
const MAX_MENDED: usize = 200;

/// The file as valid TOML, with every line in its place, or the cause with its line.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let text = read_text(path).map_err(|error| error.to_string())?;
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let top = lines.iter().position(|line| is_header(line)).unwrap_or(lines.len());
    let (mut mended, mut first_error) = (Vec::new(), None);
    loop {
        let text = lines.join("\n");
        let Err(error) = text.parse::<toml::Table>() else { return Ok(text) };
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let index = before.iter().filter(|&&byte| byte == b'\n').count();
        let is_new = !mended.contains(&index) && mended.len() < MAX_MENDED;
        match lines.get(index).filter(|_| is_new).and_then(|line| mend(line, index < top)) {
            Some(line) => (lines[index], first_error) = (line, Some(error)),
            // The user's own words, not the mended ones, belong in the message.
            None => return Err(first_error.filter(|_| !is_new).unwrap_or(error).to_string()),
        }
        mended.push(index);
    }
}

fn is_header(line: &str) -> bool {
    line.trim_start().starts_with('[') && line.parse::<toml::Table>().is_ok()
}

/// `key = value` with the value in TOML. Only a setting has a type to read text by, so in a table nothing
/// but `True` and `False` is mended.
fn mend(line: &str, is_top: bool) -> Option<String> {
    let (key, value) = line.split_once('=')?;
    if value.trim_start().starts_with('{') && !value.contains(['\\', '\'']) {
        let bare = |(i, part): (usize, &str)| match i % 2 {
            0 => part.split_inclusive([',', '}', ']', '[', '=']).map(with_toml_bool).collect(),
            _ => part.to_owned(),
        };
        return Some(format!(
            "{key}={}",
            value.split('"').enumerate().map(bare).collect::<Vec<_>>().join("\"")
        ));
    }
    let value = value.split('#').next()?.trim();
    let is_word = !value.is_empty()
        && !value.contains(['"', '\'', '{', '='])
        && value.starts_with('[') == value.ends_with(']');
    match guess(value).as_bool() {
        Some(on) => Some(format!("{key}= {on}")),
        None => (is_top && is_word && !key.contains('.')).then(|| format!("{key}= '{value}'")),
    }
}

/// A piece of an inline table, which ends with what parts it from the next.
fn with_toml_bool(piece: &str) -> String {
    match piece.trim_end_matches([',', '}', ']']).trim() {
        "True" | "False" => piece.to_lowercase(),
        _ => piece.to_owned(),
    }
}

/// The text of a number such as `100.000`, which TOML reads as 100 although it may be meant as a count.
pub(super) fn doubtful(text: &str, value: std::ops::Range<usize>) -> Option<&str> {
    text.get(value).filter(|typed| looks_grouped(typed))
}

/// UTF-8, or UTF-16 with a byte-order mark, as Windows PowerShell redirects output.
fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(std::io::Error::other("it is over 1 MiB, so it is no settings file"));
    }
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().map(|&pair| unit(pair)))
            .map(|c| c.ok())
            .collect()
    };
    let text: Option<String> = match &bytes[..] {
        [0xFF, 0xFE, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    };
    text.ok_or_else(|| std::io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}
