//! A settings file as people write it: TOML in any usual encoding, where a value may also be written as
//! it is for `--set`, such as `True`, `100k`, `64,64` or a bare word.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use toml_parser::Source;
use toml_parser::lexer::{Token, TokenKind};

use super::coerce::looks_grouped;

const MAX_BYTES: u64 = 1 << 20;

/// The file with its values in TOML, and every line in its place. What else is wrong is left to the parser.
pub(super) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over 1 MiB, so it is no settings file"));
    }
    // A byte-order mark overrides UTF-8, as for the UTF-16 of Windows PowerShell.
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let (mut mended, mut copied) = (String::new(), 0);
    for statement in statements(&text) {
        // What a comment was encoded as changes no setting.
        let is_garbled = |token| text[place(token)].contains(char::REPLACEMENT_CHARACTER);
        if has_errors && statement.tokens.iter().any(is_garbled) {
            let cause = "it is not UTF-8 text; save it as UTF-8";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        if let Some((place, value)) = statement.mended_value(&text) {
            mended.extend([&text[copied..place.start], &value]);
            copied = place.end;
        }
    }
    Ok(mended + &text[copied..])
}

/// A key with its value, or a table's header.
#[derive(Default)]
struct Statement {
    /// Without spaces and comments.
    tokens: Vec<Token>,
    /// Those above it, within it and after it on its line.
    comments: Vec<Token>,
    /// Whether it is a header, or comes after one.
    is_in_table: bool,
}

/// The last may be only comments.
fn statements(text: &str) -> Vec<Statement> {
    let (mut all, mut open, mut depth) = (Vec::new(), Statement::default(), 0_usize);
    for token in Source::new(text).lex() {
        match token.kind() {
            TokenKind::Comment => open.comments.push(token),
            TokenKind::Newline if depth == 0 && !open.tokens.is_empty() => {
                let next = Statement { is_in_table: open.is_in_table, ..Statement::default() };
                all.push(std::mem::replace(&mut open, next));
            }
            TokenKind::Newline | TokenKind::Whitespace | TokenKind::Eof => {}
            kind => {
                open.is_in_table |= open.tokens.is_empty() && kind == TokenKind::LeftSquareBracket;
                depth = match kind {
                    TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth + 1,
                    TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                        depth.saturating_sub(1)
                    }
                    _ => depth,
                };
                open.tokens.push(token);
            }
        }
    }
    all.push(open);
    all
}

fn place(token: &Token) -> Range<usize> {
    token.span().start()..token.span().end()
}

impl Statement {
    /// Where its value is, and the same in TOML. Only a setting has a type to read text by, so in a table
    /// nothing but `True` and `False` is mended.
    fn mended_value(&self, text: &str) -> Option<(Range<usize>, String)> {
        let equals = self.tokens.iter().position(|token| token.kind() == TokenKind::Equals)?;
        let tokens = &self.tokens[equals + 1..];
        let whole = place(tokens.first()?).start..place(tokens.last()?).end;
        let mut value = text[whole.clone()].to_owned();
        for (index, token) in tokens.iter().enumerate() {
            let next = tokens.get(index + 1).map(Token::kind);
            let (is_key, own) =
                (matches!(next, Some(TokenKind::Equals | TokenKind::Dot)), place(token));
            if !is_key && matches!(&text[own.clone()], "True" | "False") {
                value[own.start - whole.start..own.end - whole.start].make_ascii_lowercase();
            }
        }
        let is_word = !value.contains(['"', '\'', '{', '=', '\n'])
            && value.starts_with('[') == value.ends_with(']');
        let is_setting = equals == 1 && !self.is_in_table;
        if is_setting && is_word && toml::de::DeValue::parse(&value).is_err() {
            value = format!("'{}'", &text[whole.clone()]);
        }
        Some((whole, value))
    }
}

/// Each comment, after the name of the setting that it stands at. Those at the end have none.
pub(super) fn comments(text: &str) -> Vec<(&str, &str)> {
    let (mut all, mut name) = (Vec::new(), "");
    for Statement { tokens, comments, is_in_table } in statements(text) {
        let is_header = tokens.first().map(Token::kind) == Some(TokenKind::LeftSquareBracket);
        if is_header || !is_in_table {
            let key = tokens.get(usize::from(is_header));
            name = key.map_or("", |key| text[place(key)].trim_matches(['"', '\'']));
        }
        all.extend(comments.iter().map(|comment| (name, &text[place(comment)])));
    }
    all
}

/// The text of a number such as `100.000`, which TOML reads as 100 although it may be meant as a count.
pub(super) fn doubtful(text: &str, value: Range<usize>) -> Option<&str> {
    text.get(value).filter(|typed| looks_grouped(typed))
}
